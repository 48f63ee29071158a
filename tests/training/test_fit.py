from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import functions as F
from scipy.special import expit

from intentcast.config.recipe import Recipe
from intentcast.evaluation.evaluate import evaluate
from intentcast.evaluation.gate import objections
from intentcast.features.kernel.sampling import CutSample
from intentcast.models.bundle import Bundle
from intentcast.models.feed import Feed
from intentcast.schemas import Target
from intentcast.scoring.score import score
from intentcast.training.fit import fit
from intentcast.training.fit_rule import fit_rule
from intentcast.training.platt import LogitHistogram, calibrate
from intentcast.training.prepare import Pool, prepare
from intentcast.training.prepared import TRAIN, VALIDATION
from tests.made_up import example, examples_where_order_matters, table

RECIPE = Recipe(model="lstm", batch_size=32, epochs=6, learning_rate=0.01, others_per_buyer=2)


def judged(spark, folder, train, test, recipe=RECIPE):
    train, folder = spark.createDataFrame(train), folder / "prepared"
    prepare(Pool(train), recipe, ["view"], folder)
    models = {"challenger": Bundle.of(fit(folder).model), "rule": Bundle.of(fit_rule(train, Target.SESSION))}
    scored = score(spark.createDataFrame(test), models, ["person_id", "label"]).localCheckpoint()
    return evaluate(scored, list(models), {"everyone": F.lit(True)})["everyone"]


def test_the_network_learns_what_counts_cannot_and_its_probabilities_survive_sampling(spark, tmp_path):
    found = judged(spark, tmp_path, examples_where_order_matters(6000), examples_where_order_matters(4000, seed=1))

    assert found.models["challenger"].auc.value > 0.72
    assert found.models["rule"].auc.value < 0.55
    assert found.models["challenger"].predicted_over_actual.value == pytest.approx(1, abs=0.15)
    assert objections(found) == []


@pytest.mark.slow
def test_with_shuffled_labels_the_auc_is_near_a_half_and_the_gate_refuses(spark, tmp_path):
    def shuffled(examples):
        labels = pa.array(np.random.default_rng(0).permutation(examples["label"].to_numpy()))
        return examples.set_column(examples.column_names.index("label"), "label", labels)

    found = judged(spark, tmp_path, *(shuffled(examples_where_order_matters(4000, seed)) for seed in (0, 1)))

    assert found.models["challenger"].auc.value == pytest.approx(0.5, abs=0.04)
    assert "no better than chance" in objections(found)[0]


def test_trees_learn_from_the_same_blocks_and_oversampling_leaves_their_probabilities_true(spark, tmp_path):
    recipe = Recipe(model="lightgbm", resampling="over", column_share=1)

    found = judged(
        spark, tmp_path, examples_where_order_matters(6000), examples_where_order_matters(4000, seed=1), recipe
    )

    assert found.models["challenger"].auc.value > 0.72
    assert found.models["challenger"].predicted_over_actual.value == pytest.approx(1, abs=0.15)


def test_prepare_packs_every_example_once_or_balances_the_classes(spark, tmp_path):
    examples = examples_where_order_matters(2000)
    pool, buyers = Pool(spark.createDataFrame(examples)), sum(examples["label"].to_pylist())

    def classes(resampling):
        prepare(pool, Recipe(resampling=resampling), ["view"], tmp_path / resampling)
        labels = np.concatenate(
            [b["label"] for part in (TRAIN, VALIDATION) for b in Feed(tmp_path / resampling / part)]
        )
        return labels.sum(), len(labels) - labels.sum()

    assert classes("none") == (buyers, 2000 - buyers)
    assert classes("under") == (buyers, pytest.approx(buyers, rel=0.15))
    assert classes("over") == (pytest.approx(2000 - buyers, rel=0.15), 2000 - buyers)


def test_sampling_the_classes_is_independent_of_the_sampling_of_idle_days(spark, tmp_path):
    rows = [
        example(["/a"], person_id=f"p{n}", day=date(2025, 3, 1), label=n % 100 == 0, active=n % 10 == 1)
        for n in range(40_000)
    ]
    everyone = spark.createDataFrame(table(rows)).withColumn("key", F.xxhash64(F.lit("history"), "person_id")).toArrow()
    cuts = pa.table({"history": range(len(rows)), "day": everyone["day"].cast(pa.int32())})
    cuts = cuts.append_column("active", everyone["active"]).append_column("label", everyone["label"])
    kept = CutSample({date(2025, 3, 1): 1.0}, 0.1).of(cuts, everyone["key"].to_numpy())
    stored = spark.createDataFrame(
        everyone.take(kept["history"]).drop_columns("weight").append_column("weight", kept["weight"])
    )

    def true_odds(**settings):
        folder = tmp_path / settings["resampling"]
        prepared = prepare(Pool(stored), Recipe(model="length", **settings), [], folder)
        batches = [batch for part in (TRAIN, VALIDATION) for batch in Feed(folder / part)]
        buying, others = (sum(b["weight"][b["label"] == side].sum() for b in batches) for side in (1, 0))
        return buying / others, buying / others / prepared.enrichment

    assert true_odds(resampling="none", others_per_buyer=4)[1] == pytest.approx(1 / 99, rel=0.15)
    assert true_odds(resampling="under") == pytest.approx((1, 1 / 99), rel=0.2)


@pytest.mark.parametrize(("stretch", "slope"), [(1, 1), (2, 0.5)])
def test_platt_is_used_only_where_it_helps(stretch, slope):
    logits, histogram = np.linspace(-6, 2, 81), LogitHistogram()
    for half, drift in ((0, 0.1), (1, -0.1)):
        buying = 1000 * expit(logits + drift)
        for label, weights in ((1, buying), (0, 1000 - buying)):
            histogram.add(stretch * logits, np.full(81, label), weights, np.full(81, half))

    found = calibrate(histogram, offset=0)

    assert found.slope == (1 if slope == 1 else pytest.approx(slope, abs=0.01))
