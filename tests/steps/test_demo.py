"""The whole path, with real networks, on the demo's shop."""

import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from intentcast.errors import UserError
from intentcast.models.rule import Rule
from intentcast.schemas import EXAMPLES, FEATURES, Target
from intentcast.steps.champions import register_rule, serving
from intentcast.steps.history import History
from intentcast.steps.nightly import nightly
from intentcast.steps.train import train
from intentcast.warehouse.change import changing
from tests.rows import rows_of
from tests.shop import contents, intentcast, last_day, opened


def table(folder, name):
    found = pd.read_parquet(folder / "warehouse" / name / f"day={last_day(folder)}")
    return found.sort_values(list(found.columns[:2]), ignore_index=True)


def test_the_demo_ends_with_its_segments_and_touches_nothing_else(demo):
    folder, done = demo

    assert done.stderr == ""
    assert "WARN" not in done.stdout
    assert all(word in done.stdout for word in ("likely_buyers", "Where to look next", "synthetic"))
    assert [path.name for path in folder.parent.iterdir()] == ["demo"]


def test_the_demo_refuses_a_folder_that_is_someone_elses(tmp_path):
    (tmp_path / "site.toml").write_text("mine")

    assert intentcast("demo", "--dir", tmp_path).returncode == 2
    assert contents(tmp_path) == {"site.toml": b"mine"}


def test_the_four_segments_keep_their_promises(demo):
    segments, scores = table(demo[0], "segments"), table(demo[0], "visitor_scores")
    people = segments.groupby("segment").person_id.apply(set)

    assert set(people.index) == {"likely_buyers", "came_close", "recent_buyers", "unlikely"}
    assert not people["recent_buyers"] & (people["likely_buyers"] | people["came_close"] | people["unlikely"])
    assert len(people["unlikely"]) / scores.person_id.nunique() == pytest.approx(0.5, abs=0.02)
    assert (segments.drop_duplicates("person_id").arm == "control").mean() == pytest.approx(0.1, abs=0.02)
    assert scores.visitor_id.is_unique
    assert scores.person_id.nunique() < len(scores)
    assert scores.groupby("person_id").probability.nunique().max() == 1


@pytest.mark.parametrize("target", Target)
def test_the_rule_is_the_first_version_and_a_network_that_beat_it_is_champion(demo, target):
    uri = f"sqlite:///{demo[0]}/warehouse/mlflow.db"
    client = MlflowClient(uri, uri)

    champion = client.get_model_version_by_alias(f"intentcast-{target}", "champion")
    run = client.get_run(champion.run_id).data

    assert client.get_model_version(champion.name, "1").tags["model"] == "rule"
    assert (champion.tags["model"], champion.tags["gate"]) == ("blend", "passed")
    assert champion.tags["last_day"] == str(last_day(demo[0]))
    assert run.metrics["everyone/auc_low"] < run.metrics["everyone/auc"] < run.metrics["everyone/auc_high"]
    assert run.metrics["everyone/rule_auc"] < run.metrics["everyone/auc"] < 0.97
    assert {"units", "test_days", "labelled_days", "lookback_days"} <= set(run.params)
    assert len(client.get_metric_history(champion.run_id, "judged/lstm_val_loss")) > 1


def test_a_moved_warehouse_gives_the_same_night_and_its_pyfunc_gives_the_same_scores(demo, demo_copy):
    aside, day = demo[0].with_name("aside"), last_day(demo_copy)
    before = {name: table(demo_copy, name) for name in ("session_scores", "visitor_scores", "segments")}
    demo[0].rename(aside)
    try:
        with opened(demo_copy) as run:
            nightly(run, day)
            with changing(run.warehouse) as change:
                history = History(run, change, day)
                examples = history.examples(history.visitors(day), Target.VISITOR, [day])
                examples = examples.limit(300).toArrow().to_pandas()
        mlflow.set_tracking_uri(run.registry.store.uri)
        model = mlflow.pyfunc.load_model("models:/intentcast-visitor@champion")
    finally:
        aside.rename(demo[0])
        mlflow.set_tracking_uri(None)

    for name, rows in before.items():
        pd.testing.assert_frame_equal(table(demo_copy, name), rows, rtol=1e-4)
    nights = before["visitor_scores"].groupby("person_id").probability.first()
    assert model.metadata.signature.inputs.input_names() == FEATURES.names
    np.testing.assert_allclose(model.predict(examples[FEATURES.names]), nights[examples.person_id], rtol=1e-4)


def test_training_and_the_night_compute_the_same_features(demo_copy):
    day = last_day(demo_copy) - timedelta(10)
    with opened(demo_copy) as run, changing(run.warehouse) as change:
        stored = run.warehouse.read(run.spark, EXAMPLES[Target.VISITOR], [day])
        history = History(run, change, until=day)
        at_night = history.examples(history.visitors(day), Target.VISITOR, [day])
        at_night = at_night.join(stored, "person_id", "semi")

        assert rows_of(at_night, "person_id", *FEATURES.names) == rows_of(stored, "person_id", *FEATURES.names)
        assert stored.where("devices > 1").count() > 0


def test_a_champion_that_moves_during_the_night_does_not_mix_versions(demo_copy):
    day, before = last_day(demo_copy), table(demo_copy, "visitor_scores")
    with opened(demo_copy) as run:
        registry, step = run.registry, run.step

        def step_with_a_promotion(title):
            if title.startswith("Scoring"):
                registry.promote(registry.versions(Target.VISITOR)[0], "test", "to move it")
            return step(title)

        run.step = step_with_a_promotion
        nightly(run, day)

    assert registry.champion(Target.VISITOR).model == "rule"
    pd.testing.assert_frame_equal(table(demo_copy, "visitor_scores"), before, rtol=1e-4)


def test_an_old_night_is_never_scored_by_a_model_that_saw_later_days(demo_copy):
    old = last_day(demo_copy) - timedelta(5)
    with opened(demo_copy) as run:
        assert serving(run, Target.VISITOR, old).model == "unfitted rule"
        earlier = register_rule(run, Target.VISITOR, Rule(), old - timedelta(1))

        assert serving(run, Target.VISITOR, old) == earlier
        assert run.registry.champion(Target.VISITOR).model == "blend"


def test_a_champion_trained_for_another_question_stops_the_night(demo_copy, monkeypatch):
    monkeypatch.setenv("INTENTCAST_FEATURES__HORIZON_DAYS", "3")

    with pytest.raises(UserError, match=r"(?s)other settings.*intentcast run"), opened(demo_copy) as run:
        nightly(run, last_day(demo_copy))


def test_a_worse_recipe_is_registered_and_refused_and_the_champion_stays(demo_copy):
    with opened(demo_copy) as run:
        train(run, [Target.VISITOR], "stratified")

    newest = run.registry.versions(Target.VISITOR)[-1]
    assert (newest.number, newest.tags["gate"], run.registry.champion(Target.VISITOR).number) == (3, "refused", 2)
    assert "worse than the champion" in newest.tags["gate_reasons"]


@pytest.mark.parametrize(
    "notebook", sorted(Path(__file__).parents[2].glob("notebooks/*.py")), ids=lambda path: path.stem
)
def test_the_notebooks_run_on_the_demo(demo_copy, notebook):
    environment = os.environ | {"INTENTCAST_SITE": str(demo_copy / "site.toml")}

    done = subprocess.run([sys.executable, notebook], capture_output=True, text=True, env=environment, cwd=demo_copy)

    assert done.returncode == 0, done.stderr
