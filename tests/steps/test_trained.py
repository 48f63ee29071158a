"""The whole path, with real networks, on the small trained shop."""

from datetime import date, timedelta
from functools import partial
from statistics import median_low

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from mlflow import MlflowClient

from intentcast.errors import UserError
from intentcast.features.store import FeatureStore
from intentcast.models.bundle import Bundle
from intentcast.models.rule import Rule
from intentcast.registry.access import registry_of
from intentcast.registry.champions import register_rule, serving
from intentcast.schemas import FEATURES, Target
from intentcast.scoring.night_pass import SCORED, scored_examples
from intentcast.scoring.packed import unpacked
from intentcast.steps.nightly import nightly
from intentcast.steps.train import train
from intentcast.storage.tables import EXAMPLES
from tests.shop import last_day, opened


def table(folder, name):
    found = pd.read_parquet(folder / "warehouse" / name / f"day={last_day(folder)}")
    return found.sort_values(list(found.columns[:2]), ignore_index=True)


@pytest.mark.parametrize("target", [Target.VISITOR, Target.SESSION])
def test_the_rule_is_the_first_version_and_a_network_that_beat_it_is_champion(trained, target):
    uri = f"sqlite:///{trained}/warehouse/mlflow.db"
    client = MlflowClient(uri, uri)

    champion = client.get_model_version_by_alias(f"intentcast-{target}", "champion")
    run = client.get_run(champion.run_id).data

    assert client.get_model_version(champion.name, "1").tags["model"] == "rule"
    assert (champion.tags["model"], champion.tags["gate"]) == ("blend", "passed")
    assert champion.tags["last_day"] == str(last_day(trained))
    assert run.metrics["everyone/auc_low"] < run.metrics["everyone/auc"] < run.metrics["everyone/auc_high"]
    assert run.metrics["everyone/rule_auc"] < run.metrics["everyone/auc"] < 0.97
    assert {"units", "test_days", "labelled_days", "lookback_days"} <= set(run.params)
    assert len(client.get_metric_history(champion.run_id, "judged/lstm_val_loss")) > 1


def features_at_night(run, store, day):
    """The features that the night's own pass gives its visitor model."""
    work = partial(scored_examples, day, {Target.VISITOR: Bundle.of(Rule())}, None)
    rows = store.through_kernel(store.kernel_input({}, [day]), work, SCORED).toPandas()
    batches = (batch.sort_values("row") for _, batch in rows.groupby("batch"))
    return pd.concat(
        unpacked(one.packed.iloc[0], pa.array(one.row)).to_pandas().assign(person_id=one.person_id.to_numpy())
        for one in batches
    )


def test_a_moved_warehouse_gives_the_same_night_and_its_pyfunc_gives_the_same_scores(trained, trained_copy):
    aside, day = trained.with_name("aside"), last_day(trained_copy)
    before = {name: table(trained_copy, name) for name in ("session_scores", "visitor_scores", "segments")}
    trained.rename(aside)
    try:
        with opened(trained_copy) as run:
            nightly(run, day)
            with run.transaction() as transaction:
                store = FeatureStore(run, transaction, day)
                examples = features_at_night(run, store, day).query("events > 0").head(300)
        mlflow.set_tracking_uri(registry_of(run).store.uri)
        model = mlflow.pyfunc.load_model("models:/intentcast-visitor@champion")
    finally:
        aside.rename(trained)
        mlflow.set_tracking_uri(None)

    for name, rows in before.items():
        pd.testing.assert_frame_equal(table(trained_copy, name), rows, rtol=1e-4)
    nights = before["visitor_scores"].groupby("person_id").probability.first()
    assert model.metadata.signature.inputs.input_names() == FEATURES.names
    [level] = before["visitor_scores"].level.unique()
    found = 1 - (1 - model.predict(examples[FEATURES.names])) ** level
    np.testing.assert_allclose(found, nights[examples.person_id], rtol=1e-4)


def test_training_and_the_night_compute_the_same_features(trained_copy):
    examples = pd.read_parquet(trained_copy / "warehouse/visitor_examples", columns=["day", "devices"])
    day = date.fromisoformat(median_low(examples.day[examples.devices > 1]))
    with opened(trained_copy) as run, run.transaction() as transaction:
        stored = run.read(EXAMPLES[Target.VISITOR], [day])
        at_night = features_at_night(run, FeatureStore(run, transaction, until=day), day).set_index("person_id")
        trained_on = stored.select("person_id", *FEATURES.names).toArrow().to_pandas().set_index("person_id")

        pd.testing.assert_frame_equal(at_night.loc[trained_on.index], trained_on, check_exact=True)
        assert stored.where("devices > 1").count() > 0


def test_a_champion_that_moves_during_the_night_does_not_mix_versions(trained_copy):
    day, before = last_day(trained_copy), table(trained_copy, "visitor_scores")
    with opened(trained_copy) as run:
        registry, stage = registry_of(run), run.stage

        def stage_with_a_promotion(title):
            if title.startswith("Scoring"):
                registry.promote(registry.versions(Target.VISITOR)[0], "test", "to move it")
            return stage(title)

        run.stage = stage_with_a_promotion
        nightly(run, day)

    assert registry.champion(Target.VISITOR).model == "rule"
    pd.testing.assert_frame_equal(table(trained_copy, "visitor_scores"), before, rtol=1e-4)


def test_an_old_night_is_never_scored_by_a_model_that_saw_later_days(trained_copy):
    old = last_day(trained_copy) - timedelta(5)
    with opened(trained_copy) as run:
        assert serving(run, Target.VISITOR, old).model == "unfitted rule"
        earlier = register_rule(run, Target.VISITOR, Rule(), old - timedelta(1))

        assert serving(run, Target.VISITOR, old) == earlier
        assert registry_of(run).champion(Target.VISITOR).model == "blend"


def test_a_champion_trained_for_another_question_stops_the_night(trained_copy, monkeypatch):
    monkeypatch.setenv("INTENTCAST_FEATURES__HORIZON_DAYS", "1")

    with pytest.raises(UserError, match=r"(?s)other settings.*intentcast run"), opened(trained_copy) as run:
        nightly(run, last_day(trained_copy))


def test_a_worse_recipe_is_registered_and_refused_and_the_champion_stays(trained_copy):
    with opened(trained_copy) as run:
        train(run, [Target.VISITOR], "stratified")

    newest = registry_of(run).versions(Target.VISITOR)[-1]
    assert (newest.number, newest.tags["gate"], registry_of(run).champion(Target.VISITOR).number) == (3, "refused", 2)
    assert "worse than the champion" in newest.tags["gate_reasons"]
