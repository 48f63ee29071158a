"""Each study, on the demo's shop with very short fits. What they compute with is tested on known answers elsewhere."""

import re

import pandas as pd
import pytest

from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.models.kinds import KINDS
from intentcast.registry.access import registry_of
from intentcast.steps.context import running
from intentcast.steps.study import study


@pytest.fixture
def studied(demo_copy, monkeypatch):
    for key, value in (("EPOCHS", "1"), ("OTHERS_PER_BUYER", "3"), ("MOST_EXAMPLES", "8000"), ("UNITS", "8")):
        monkeypatch.setenv(f"INTENTCAST_TRAINING__{key}", value)

    def studied(name, **options):
        with running(load_site(demo_copy / "site.toml"), "study") as run:
            result = study(run, name, **options)
        html = (run.warehouse.root / "studies" / f"{name}.html").read_text()
        client = registry_of(run).store.client
        [logged] = client.search_runs(
            [client.get_experiment_by_name("intentcast").experiment_id], f"tags.study = '{name}'"
        )

        assert logged.data.tags["finding"] == result.page.finding
        assert f"{name}.html" in [file.path for file in client.list_artifacts(logged.info.run_id)]
        assert {source[:10] for source in re.findall(r'(?:src|href)="([^"]*)"', html)} == {"data:image"}
        assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", html))
        return result

    return studied


def test_explore_agrees_with_the_sessions_table(studied, demo_copy):
    sessions = pd.read_parquet(demo_copy / "warehouse/sessions")

    rate = studied("explore").estimates["purchase rate"]

    assert rate.value == pytest.approx(sessions.purchased.mean(), abs=3e-4)


def test_compare_has_every_model_and_the_guesses_are_at_chance(studied):
    found = studied("compare", trials=2).estimates

    assert {f"{name} auc" for name in KINDS} < set(found)
    assert found["most_frequent auc"].value == 0.5
    assert found["stratified auc"].value == pytest.approx(0.5, abs=0.02)
    assert found["lead over trees everyone"].value == pytest.approx(
        found["blend auc"].value - max(found[f"lightgbm{end} auc"].value for end in ("", " tuned"))
    )
    assert found["lightgbm auc"].low > found["length auc"].high


def test_order_reports_the_mean_change_over_its_shuffles(studied):
    found = studied("order", repeats=2).estimates

    shuffled = (found["shuffled 1 auc"].value + found["shuffled 2 auc"].value) / 2
    assert found["relative change"].value == pytest.approx(shuffled / found["steps in order auc"].value - 1)


def test_ablation_leaves_out_each_group_in_turn(studied):
    found = studied("ablation", models=["demography"]).estimates

    assert list(found) == [
        "demography auc",
        *(f"demography without {group} auc" for group in ("user", "calendar", "place")),
    ]
    assert len({one.value for one in found.values()}) == 4


def test_resampling_balances_the_classes_both_ways(studied):
    rows = studied("resampling", models=["engineered"]).page.sections[1].table.rows

    as_they_come, under, over = (float(row[1]) for row in rows)
    assert as_they_come == 1
    assert under == pytest.approx(over, rel=0.01)
    assert under > 10


def test_merging_gives_the_steps_that_each_scheme_saves(studied):
    rows = studied("merging").page.sections[0].table.rows

    saved = {row[0]: int(row[4].rstrip("%")) for row in rows[1:]}
    assert saved["exponent"] >= saved["natural"] >= saved["fibonacci"] > 0


def test_explain_names_the_steps_among_what_lifts_the_champions_scores(studied):
    assert studied("explain").estimates["shapley the latest steps"].low > 0


def test_a_model_that_does_not_suit_a_study_is_refused(studied):
    with pytest.raises(UserError, match=r"one --model, from: .*sequential"):
        studied("order", models=["lightgbm"])
