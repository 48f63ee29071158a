"""A model's metrics, with confidence intervals from a cluster bootstrap over people.

People are hashed into a fixed number of groups, and scores into narrow bins. Resampling whole groups keeps each
person's examples together, and needs counts whose size does not grow with the logs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as F

GROUPS = 200
RESAMPLES = 1000
ENOUGH_BUYERS, BUYERS_FOR_AN_AUC = 100, 10

# The first row is the sample itself. Every model gets the same draws, which is what pairs their intervals.
_BOOTSTRAP_COUNTS = np.vstack(
    [np.ones(GROUPS), np.random.default_rng(0).multinomial(GROUPS, np.full(GROUPS, 1 / GROUPS), RESAMPLES)]
)


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def estimate(values: np.ndarray) -> Estimate:
    """Return the percentile interval from `values`: a metric on the sample, and then on each bootstrap resample."""
    usable = values[1:][np.isfinite(values[1:])]
    low, high = np.percentile(usable, [2.5, 97.5]) if len(usable) else (np.nan, np.nan)
    return Estimate(float(values[0]), float(low), float(high))


def resampled(counts: np.ndarray) -> np.ndarray:
    """Return the sums over the groups of `(group, ...)`: on the sample, and then on each bootstrap resample."""
    return _BOOTSTRAP_COUNTS @ counts


def by_group_and_bin(counts: pd.DataFrame, names: Sequence[str]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the values of `bin` from the highest down, and the sums of each named column as `(group, bin)`."""
    bins, places = np.unique(-counts["bin"], return_inverse=True)
    cells = counts["group"].to_numpy() * len(bins) + places
    return -bins, [np.bincount(cells, counts[name], GROUPS * len(bins)).reshape(GROUPS, -1) for name in names]


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return `above / below`, with NaN where `below` is not positive."""
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def resampling_group() -> Column:
    """Return the bootstrap group of each row, a hash of `person_id` below `GROUPS`."""
    return F.pmod(F.xxhash64(F.lit("resample"), "person_id"), F.lit(GROUPS))


def rate(buying: np.ndarray, total: np.ndarray) -> Estimate:
    """Return `sum(buying) / sum(total)` with its interval. Both arrays have one count for each bootstrap group."""
    return estimate(ratio(resampled(buying), resampled(total)))


@dataclass(frozen=True)
class Metrics:
    """One model on one slice. The arrays are `(group, bin)`, with the highest scores in the first bin."""

    buying: np.ndarray
    others: np.ndarray
    predicted: np.ndarray
    """The sum of the probabilities."""
    scores: np.ndarray
    """The probability that each bin stands for."""

    @cached_property
    def aucs(self) -> np.ndarray:
        """The AUC on the sample, and then on each bootstrap resample."""
        buying, others = resampled(self.buying), resampled(self.others)
        ranked_above = np.cumsum(buying, axis=1) - buying / 2
        return ratio((others * ranked_above).sum(axis=1), buying.sum(axis=1) * others.sum(axis=1))

    @property
    def auc(self) -> Estimate:
        return estimate(self.aucs)

    def lead_over(self, other: "Metrics") -> Estimate:
        """Return this model's AUC minus the other's, with a paired interval."""
        return estimate(self.aucs - other.aucs)

    @property
    def predicted_over_actual(self) -> Estimate:
        return rate(self.predicted.sum(axis=1), self.buying.sum(axis=1))

    @property
    def log_losses(self) -> np.ndarray:
        """The total log loss, on the sample and on each resample."""
        return resampled(-(self.buying @ np.log(self.scores) + self.others @ np.log1p(-self.scores)))

    def _at_top_share(self, share: float | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return recall, specificity and precision when the top `share`, or else the base rate, is positive."""
        buying, everyone = resampled(self.buying), resampled(self.buying + self.others)
        buyers, total = buying.sum(axis=1), everyone.sum(axis=1)
        called = buyers if share is None else share * total
        room = called[:, None] - (np.cumsum(everyone, axis=1) - everyone)
        found = (buying * np.nan_to_num(ratio(room, everyone)).clip(0, 1)).sum(axis=1)
        return ratio(found, buyers), 1 - ratio(called - found, total - buyers), ratio(found, called)

    @property
    def top_tenth(self) -> Estimate:
        """The share of the buying examples that lie in the top tenth of scores."""
        return estimate(self._at_top_share(0.1)[0])

    def at_base_rate(self) -> dict[str, Estimate]:
        """Return balanced accuracy, precision and recall at the threshold that predicts as many buyers as there are."""
        recall, specificity, precision = self._at_top_share(None)
        return {
            "balanced accuracy": estimate((recall + specificity) / 2),
            "precision": estimate(precision),
            "recall": estimate(recall),
        }

    def recalls(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the recall of each class at `threshold`, on the sample and on each resample."""
        called, buying, others = (
            self.scores >= threshold,
            resampled(self.buying),
            resampled(self.others),
        )
        return ratio(buying @ called, buying.sum(axis=1)), ratio(others @ ~called, others.sum(axis=1))

    def balanced_accuracies(self, threshold: float) -> np.ndarray:
        """Return the mean of the two `recalls`, on the sample and on each resample."""
        return np.mean(self.recalls(threshold), axis=0)

    def reliability(self, parts: int = 8) -> tuple[np.ndarray, np.ndarray]:
        """Return the predicted and actual rates of buying in `parts` ranges of score with about equally many buyers."""
        buying, everyone = self.buying.sum(axis=0), (self.buying + self.others).sum(axis=0)
        part = np.minimum((np.cumsum(buying) - buying) * parts // max(1, buying.sum()), parts - 1).astype(int)
        predicted, actual, sizes = (np.bincount(part, one) for one in (self.predicted.sum(axis=0), buying, everyone))
        return predicted[sizes > 0] / sizes[sizes > 0], actual[sizes > 0] / sizes[sizes > 0]

    def curves(self) -> dict[str, list[float]]:
        """Return the cumulative shares of buyers, others and everyone by descending score, for ROC and gains curves."""
        buying, others = self.buying.sum(axis=0), self.others.sum(axis=0)
        parts = {"buyers": buying, "others": others, "everyone": buying + others}
        return {name: [0.0, *(np.cumsum(part) / max(1, part.sum())).round(5)] for name, part in parts.items()}


@dataclass(frozen=True)
class Slice:
    """The metrics of each model on one part of the test period."""

    examples: int
    buyers: int
    """The number of distinct people who buy."""
    models: dict[str, Metrics]

    @property
    def too_few(self) -> bool:
        return self.buyers < ENOUGH_BUYERS

    @property
    def has_an_auc(self) -> bool:
        """Whether there are enough buyers to show an AUC. With a handful, the bootstrap interval is far too narrow."""
        return self.buyers >= BUYERS_FOR_AN_AUC
