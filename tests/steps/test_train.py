"""What `train` registers, and which version then serves."""

import json
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

from intentcast.errors import UserError
from intentcast.models.bundle import open_bundle
from intentcast.monitoring.drift import drift
from intentcast.monitoring.night import Night, night_file
from intentcast.registry.access import registry_of
from intentcast.registry.champions import serving
from intentcast.registry.registry import COMPARISON
from intentcast.schemas import Target
from intentcast.steps.train import train
from tests.shop import last_day, opened

VISITOR = Target.VISITOR

# Stands in for a fitting machine. Every second fit that it makes is a hundred times too sure of a purchase.
FAULTY_FITTER = """
import sys
from dataclasses import replace
from pathlib import Path
from intentcast.models.calibration import Calibration
from intentcast.training.fit import fit

folder, was_first = Path(sys.argv[1]), Path(__file__).with_suffix(".first")
fitted = fit(folder)
if was_first.exists():
    was_first.unlink()
    fitted = replace(fitted, model=replace(fitted.model, calibration=Calibration(intercept=5)))
else:
    was_first.touch()
fitted.save(folder)
"""


def comparison(run, version):
    return json.loads(registry_of(run).file(version, COMPARISON))


def test_the_second_fit_serves_once_checked_and_the_night_has_its_training_profile(trained_copy):
    day = last_day(trained_copy)
    with opened(trained_copy) as run:
        champion, served = registry_of(run).champion(VISITOR), run.warehouse.record(night_file(day), Night).served

        assert (champion.tags["fit"], champion.last_day) == ("second", day)
        assert "matches the tested one on the validation people" in comparison(run, champion)["provenance"]
    night = served["purchase"]
    examples = pd.read_parquet(trained_copy / "warehouse/visitor_examples", columns=["active", "weight"])
    assert night.tested_auc_low < night.tested_auc
    assert sum(night.training_profile["scores"].values()) == examples.weight[examples.active].sum()
    assert drift({day - timedelta(n): night for n in range(3)})["scores"] < 0.25


@pytest.mark.slow
def test_where_the_second_fit_fails_the_tested_one_serves_unless_its_recipe_has_a_fresher_fit(
    trained_copy, monkeypatch
):
    day, fitter = last_day(trained_copy), trained_copy / "fitter.py"
    fitter.write_text(FAULTY_FITTER)
    with opened(trained_copy) as run:
        registry_of(run).promote(registry_of(run).versions(VISITOR)[0], "test", "The rule has seen every day.")

    def trained(faulty):
        monkeypatch.setenv("INTENTCAST_FITTING__COMMAND", json.dumps([sys.executable, str(fitter)] * faulty))
        with opened(trained_copy) as run:
            train(run, [VISITOR], "lightgbm")
        return run, registry_of(run).versions(VISITOR)[-1], registry_of(run).champion(VISITOR).number

    run, tested, champion = trained(faulty=True)
    # Three test days, and two more for their labels.
    assert (tested.tags["fit"], tested.last_day, tested.tested_until) == ("tested", day - timedelta(5), day)
    assert champion == tested.number
    assert open_bundle(registry_of(run).bundle(tested)).calibration.intercept < 3
    assert "times the actual buyers" in run.record.warnings[-1]

    run, sound, champion = trained(faulty=False)
    assert (sound.tags["fit"], champion) == ("second", sound.number)
    assert "same recipe, so the comparison with it does not apply" in comparison(run, sound)["provenance"]
    assert "Champion" not in comparison(run, sound)["header"]

    run, stale, champion = trained(faulty=True)
    assert (stale.gate, stale.tags["fit"], champion) == ("passed", "tested", sound.number)


def test_the_champion_serves_on_when_an_attribute_is_added_and_not_when_one_is_removed(trained_copy, monkeypatch):
    monkeypatch.setenv("INTENTCAST_CUSTOMERS__ATTRIBUTES", '["tier", "region", "age"]')
    with opened(trained_copy) as run:
        assert serving(run, VISITOR, last_day(trained_copy)).number == 2

    monkeypatch.setenv("INTENTCAST_CUSTOMERS__ATTRIBUTES", '["tier", "age"]')
    with pytest.raises(UserError, match="other settings"), opened(trained_copy) as run:
        serving(run, VISITOR, last_day(trained_copy))


@pytest.mark.slow
def test_a_model_with_a_new_attribute_is_compared_with_the_champions_recipe_without_it(trained_copy, monkeypatch):
    events = pd.read_parquet(trained_copy / "warehouse/events").dropna(subset="user_id")
    bought = (events.event == "purchase").groupby(events.user_id).any()
    customers = pd.read_csv(trained_copy / "customers.csv", dtype=str)
    customers = customers.assign(keen=customers.user_id.map(bought), valid_from="2000-01-01")
    customers.drop_duplicates("user_id").to_csv(trained_copy / "customers.csv", index=False)
    monkeypatch.setenv("INTENTCAST_CUSTOMERS__ATTRIBUTES", '["age", "region", "keen"]')

    # Too few of this shop's visitor examples are of logged-in buyers for an attribute to tell.
    with opened(trained_copy) as run:
        train(run, [Target.SESSION])

    versions = registry_of(run).versions(Target.SESSION)
    metrics = registry_of(run).store.client.get_run(versions[-1].run_id).data.metrics
    assert [version.model for version in versions] == ["rule", "blend", "blend"]
    assert "version 2, whose recipe was fitted again without keen" in comparison(run, versions[-1])["provenance"]
    assert metrics["everyone/lead_over_champion"] > 0


def test_the_snippet_in_the_manual_runs_as_printed(trained_copy):
    page = (Path(__file__).parents[2] / "docs/models.md").read_text()
    (snippet,) = [code for code in re.findall(r"(?s)```python\n(.*?)```", page) if "load_model" in code]
    with opened(trained_copy) as run:
        # Any command points the registry at a warehouse that has moved.
        registry_of(run).champion(VISITOR)

    done = subprocess.run([sys.executable, "-c", snippet], cwd=trained_copy, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    probabilities = [float(word) for word in done.stdout.strip("[] \n").split() if word != "..."]
    assert probabilities
    assert all(0 < one < 1 for one in probabilities)
