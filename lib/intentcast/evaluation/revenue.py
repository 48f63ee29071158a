"""Judges forecasts of revenue by normalised Gini and by predicted over actual, with the same bootstrap as the AUC."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.evaluation.metrics import Estimate, by_group_and_bin, estimate, rate, ratio, resampled, resampling_group

_BIN_WIDTH, _LEAST_AMOUNT = 0.02, 1e-9
_SUMS = ("examples", "actual", "predicted")


@dataclass(frozen=True)
class RevenueMetrics:
    """One forecast. The arrays are `(group, bin)`, with the highest forecasts in the first bin."""

    examples: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray
    best: "RevenueMetrics | None" = None
    """The same for the ranking by actual revenue."""

    @cached_property
    def ginis(self) -> np.ndarray:
        """The area between the gains curve and the diagonal over the `best`'s, on the sample and each resample."""
        examples, actual = resampled(self.examples), resampled(self.actual)
        found = (examples * (np.cumsum(actual, axis=1) - actual / 2)).sum(axis=1)
        ginis = 2 * ratio(found, examples.sum(axis=1) * actual.sum(axis=1)) - 1
        return ratio(ginis, self.best.ginis) if self.best else ginis

    @property
    def gini(self) -> Estimate:
        return estimate(self.ginis)

    def lead_over(self, other: "RevenueMetrics") -> Estimate:
        """Return this forecast's normalised Gini minus the other's, with a paired interval."""
        return estimate(self.ginis - other.ginis)

    @property
    def predicted_over_actual(self) -> Estimate:
        return rate(self.predicted.sum(axis=1), self.actual.sum(axis=1))


def evaluate_revenue(scored: DataFrame, forecasts: Sequence[str]) -> dict[str, RevenueMetrics]:
    """Return the metrics of each column in `forecasts`, or none if the examples brought no revenue.

    `scored` also has `person_id` and `revenue`. An example whose revenue is not known is left out.
    """
    known = scored.where(F.col("revenue").isNotNull() & F.col(forecasts[0]).isNotNull())
    place = F.round(F.log(F.greatest("forecast", F.lit(_LEAST_AMOUNT))) / _BIN_WIDTH).cast("int")
    counts = (
        known.withColumn("best", F.col("revenue"))
        .unpivot(["person_id", "revenue"], [*forecasts, "best"], "name", "forecast")
        .groupBy("name", resampling_group().alias("group"), place.alias("bin"))
        .agg(F.count("*").alias("examples"), F.sum("revenue").alias("actual"), F.sum("forecast").alias("predicted"))
        .toArrow()
        .to_pandas()
    )
    if not counts["actual"].any():
        return {}
    parts = dict(list(counts.groupby("name")))

    def metrics(name: str, best: RevenueMetrics | None) -> RevenueMetrics:
        _, (examples, actual, predicted) = by_group_and_bin(parts[name], _SUMS)
        return RevenueMetrics(examples, actual, predicted, best)

    best = metrics("best", None)
    return {name: metrics(name, best) for name in forecasts}
