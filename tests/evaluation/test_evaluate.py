from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, precision_score, recall_score, roc_auc_score

from intentcast.evaluation import summary
from intentcast.evaluation.evaluate import evaluate
from intentcast.evaluation.gate import objections
from intentcast.evaluation.metrics import Slice
from intentcast.schemas import Target


@pytest.fixture(scope="module")
def scored():
    dice = np.random.default_rng(0)
    truth = dice.normal(-4, 1.5, 20_000)
    noise = dice.normal(size=(2, len(truth)))
    return pd.DataFrame(
        {
            "person_id": np.arange(len(truth)).astype(str),
            "label": dice.random(len(truth)) < expit(truth),
            "best": expit(truth),
            "nearly": expit(truth + 0.2 * noise[0]),
            "fair": expit(truth + noise[1] - 0.4),
            "inflated": expit(truth + 2),
            "chance": expit(0.1 * noise[0] - 3),
            "backwards": expit(-truth - 8),
        }
    )


@pytest.fixture(scope="module")
def slices(spark, scored):
    parts = {"everyone": F.lit(True), "few": F.length("person_id") < 4, "nobody": F.lit(False)}
    return evaluate(spark.createDataFrame(scored), list(scored.columns[2:]), parts)


def test_the_figures_agree_with_a_direct_calculation(scored, slices):
    figures, top = slices["everyone"].models["fair"], scored.nlargest(2000, "fair")

    assert figures.auc.value == pytest.approx(roc_auc_score(scored.label, scored.fair), abs=1e-4)
    assert figures.top_tenth.value == pytest.approx(top.label.sum() / scored.label.sum(), abs=2e-3)
    assert figures.predicted_over_actual.value == pytest.approx(scored.fair.sum() / scored.label.sum())
    assert (slices["everyone"].buyers, list(slices)) == (scored.label.sum(), ["everyone", "few"])


def test_the_figures_at_a_threshold_agree_with_scikit_learns(scored, slices):
    figures = slices["everyone"].models["fair"]
    called = scored.fair.rank(ascending=False) <= scored.label.sum()
    direct = [score(scored.label, called) for score in (balanced_accuracy_score, precision_score, recall_score)]

    assert [one.value for one in figures.at_base_rate().values()] == pytest.approx(direct, abs=3e-3)
    assert figures.balanced_accuracies(0.04)[0] == pytest.approx(
        balanced_accuracy_score(scored.label, scored.fair >= 0.04), abs=3e-3
    )


def test_the_interval_is_as_wide_as_a_plain_bootstraps(scored, slices):
    draws = (scored.sample(frac=1, replace=True, random_state=n) for n in range(200))
    low, high = np.percentile([roc_auc_score(draw.label, draw.fair) for draw in draws], [2.5, 97.5])

    auc = slices["everyone"].models["fair"].auc

    assert auc.high - auc.low == pytest.approx(high - low, rel=0.25)


def test_repeating_each_persons_examples_does_not_narrow_the_interval(spark, scored, slices):
    repeated = spark.createDataFrame(pd.concat([scored] * 4))

    found = evaluate(repeated, ["fair"], {"everyone": F.lit(True)})["everyone"]

    assert found.models["fair"].auc == pytest.approx(slices["everyone"].models["fair"].auc)
    assert found.buyers == slices["everyone"].buyers


def cast(part, **roles):
    return Slice(part.examples, part.buyers, {role: part.models[name] for role, name in roles.items()})


@pytest.mark.parametrize(
    ("roles", "objection"),
    [
        ({"challenger": "best", "rule": "fair"}, None),
        ({"challenger": "nearly", "rule": "fair", "champion": "best"}, None),
        ({"challenger": "fair", "rule": "best"}, "does not beat the rule"),
        ({"challenger": "fair", "rule": "chance", "champion": "best"}, "worse than the champion"),
        ({"challenger": "inflated", "rule": "fair"}, "miscalibrated"),
        ({"challenger": "chance", "rule": "backwards"}, "no better than chance"),
    ],
)
def test_the_gate_objects_to_each_fault_and_to_nothing_else(slices, roles, objection):
    found = objections(cast(slices["everyone"], **roles))

    assert [objection in text for text in found] == ([True] if objection else [])


def test_a_level_that_the_night_can_correct_is_no_objection(slices):
    def objects(factor):
        best, fair = (slices["everyone"].models[name] for name in ("best", "fair"))
        models = {"challenger": replace(best, predicted=best.predicted * factor), "rule": fair}
        return [bool(objections(replace(slices["everyone"], models=models), target=target)) for target in Target]

    assert objects(3) == objects(1 / 3) == [False, True, False, True]
    assert objects(6) == [True] * 4


def test_a_slice_with_under_a_hundred_buyers_reads_too_few_to_tell(slices):
    _, rows = summary.table({name: cast(part, challenger="best", rule="fair") for name, part in slices.items()})

    assert [row[-1] == "too few to tell" for row in rows] == [False, True]
