"""Aggregates scored examples into the `Metrics` of each model on each slice."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy.special import expit, logit

from intentcast.evaluation.metrics import GROUPS, Metrics, Slice, by_group_and_bin, resampling_group
from intentcast.scoring.ranks import logit_bin

_BIN_WIDTH = 0.02


def evaluate(scored: DataFrame, models: Sequence[str], slices: Mapping[str, Column]) -> dict[str, Slice]:
    """Return the metrics of `models` on each of the `slices` that is not empty.

    `scored` has `person_id`, `label` and a column of probabilities for each model.
    """
    within = F.array_compact(F.array(*(F.when(condition, name) for name, condition in slices.items())))
    sliced = scored.select("person_id", "label", *models, F.explode(within).alias("slice"))
    sizes = sliced.groupBy("slice").agg(
        F.count("*").alias("examples"), F.count_distinct(F.when(F.col("label"), F.col("person_id"))).alias("buyers")
    )
    counts = (
        sliced.unpivot(["person_id", "label", "slice"], list(models), "model", "score")
        .groupBy(
            "slice", "model", resampling_group().alias("group"), logit_bin(F.col("score"), _BIN_WIDTH).alias("bin")
        )
        .agg(
            F.count_if("label").alias("buying"),
            F.count_if(~F.col("label")).alias("others"),
            F.sum("score").alias("predicted"),
        )
        .toArrow()
        .to_pandas(strings_to_categorical=True)
    )
    metrics = {key: _metrics_from_counts(part) for key, part in counts.groupby(["slice", "model"], observed=True)}
    found = {row.slice: row for row in sizes.collect()}
    return {
        name: Slice(found[name].examples, found[name].buyers, {model: metrics[name, model] for model in models})
        for name in slices
        if name in found
    }


def evaluate_arrays(
    people: np.ndarray, labels: np.ndarray, scores: Mapping[str, np.ndarray], weights: np.ndarray | float = 1.0
) -> Slice:
    """Return the metrics of each model's `scores` on examples in memory.

    `people` has an integer id for each example.
    """

    def metrics(probabilities: np.ndarray) -> Metrics:
        bins = np.rint(logit(probabilities.clip(1e-9, 1 - 1e-9)) / _BIN_WIDTH)
        sums = {"buying": weights * labels, "others": weights * ~labels, "predicted": weights * probabilities}
        return _metrics_from_counts(pd.DataFrame({"group": people % GROUPS, "bin": bins} | sums))

    return Slice(len(labels), len(np.unique(people[labels])), {name: metrics(one) for name, one in scores.items()})


def _metrics_from_counts(counts: pd.DataFrame) -> Metrics:
    bins, (buying, others, predicted) = by_group_and_bin(counts, ("buying", "others", "predicted"))
    return Metrics(buying, others, predicted, expit(bins * _BIN_WIDTH))
