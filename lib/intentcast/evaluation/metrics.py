"""A model's figures, with intervals that resample people.

People are dealt by hash into a fixed number of groups, and scores into narrow bins. Resampling whole groups
keeps each person's examples together, and the counts it needs do not grow with the logs.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

GROUPS = 200
RESAMPLES = 1000
ENOUGH_BUYERS = 100

# The first row is the sample itself. Every model gets the same draws, which is what pairs their intervals.
_DRAWS = np.vstack(
    [np.ones(GROUPS), np.random.default_rng(0).multinomial(GROUPS, np.full(GROUPS, 1 / GROUPS), RESAMPLES)]
)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def estimate(values: np.ndarray) -> Estimate:
    """From a figure on the sample itself, followed by that figure on each resample."""
    usable = values[1:][np.isfinite(values[1:])]
    low, high = np.percentile(usable, [2.5, 97.5]) if len(usable) else (np.nan, np.nan)
    return Estimate(float(values[0]), float(low), float(high))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def resampling_group() -> Column:
    return F.pmod(F.xxhash64(F.lit("resample"), "person_id"), F.lit(GROUPS))


def rate(buying: np.ndarray, total: np.ndarray) -> Estimate:
    """From counts for each group."""
    return estimate(_ratio(_DRAWS @ buying, _DRAWS @ total))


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
        buying, others = _DRAWS @ self.buying, _DRAWS @ self.others
        ranked_above = np.cumsum(buying, axis=1) - buying / 2
        return _ratio((others * ranked_above).sum(axis=1), buying.sum(axis=1) * others.sum(axis=1))

    @property
    def auc(self) -> Estimate:
        return estimate(self.aucs)

    def lead_over(self, other: "Metrics") -> Estimate:
        return estimate(self.aucs - other.aucs)

    @property
    def predicted_over_actual(self) -> Estimate:
        return rate(self.predicted.sum(axis=1), self.buying.sum(axis=1))

    @property
    def log_losses(self) -> np.ndarray:
        """The total log loss, on the sample and on each resample."""
        return _DRAWS @ -(self.buying @ np.log(self.scores) + self.others @ np.log1p(-self.scores))

    def _calling(self, share: float | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Recall, specificity and precision when the top `share`, or else the base rate, is called buyers."""
        buying, everyone = _DRAWS @ self.buying, _DRAWS @ (self.buying + self.others)
        buyers, total = buying.sum(axis=1), everyone.sum(axis=1)
        called = buyers if share is None else share * total
        room = called[:, None] - (np.cumsum(everyone, axis=1) - everyone)
        found = (buying * np.nan_to_num(_ratio(room, everyone)).clip(0, 1)).sum(axis=1)
        return _ratio(found, buyers), 1 - _ratio(called - found, total - buyers), _ratio(found, called)

    @property
    def top_tenth(self) -> Estimate:
        """The share of the buying examples that lie in the top tenth of scores."""
        return estimate(self._calling(0.1)[0])

    def at_base_rate(self) -> dict[str, Estimate]:
        """Calling as many examples buyers as there are, which makes precision and recall equal."""
        recall, specificity, precision = self._calling(None)
        return {
            "balanced accuracy": estimate((recall + specificity) / 2),
            "precision": estimate(precision),
            "recall": estimate(recall),
        }

    def recalls(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Of the buyers and of the others, on the sample and on each resample."""
        called, buying, others = self.scores >= threshold, _DRAWS @ self.buying, _DRAWS @ self.others
        return _ratio(buying @ called, buying.sum(axis=1)), _ratio(others @ ~called, others.sum(axis=1))

    def balanced_accuracies(self, threshold: float) -> np.ndarray:
        return np.mean(self.recalls(threshold), axis=0)

    def reliability(self, parts: int = 8) -> tuple[np.ndarray, np.ndarray]:
        """Predicted and actual rates of buying, in parts that each hold about as many buyers."""
        buying, everyone = self.buying.sum(axis=0), (self.buying + self.others).sum(axis=0)
        part = np.minimum((np.cumsum(buying) - buying) * parts // max(1, buying.sum()), parts - 1).astype(int)
        predicted, actual, sizes = (np.bincount(part, one) for one in (self.predicted.sum(axis=0), buying, everyone))
        return predicted[sizes > 0] / sizes[sizes > 0], actual[sizes > 0] / sizes[sizes > 0]

    def curves(self) -> dict[str, list[float]]:
        """Going down the scores: the share so far of buyers, of others and of everyone. ROC and gains in one."""
        buying, others = self.buying.sum(axis=0), self.others.sum(axis=0)
        parts = {"buyers": buying, "others": others, "everyone": buying + others}
        return {name: [0.0, *(np.cumsum(part) / max(1, part.sum())).round(5)] for name, part in parts.items()}


@dataclass(frozen=True)
class Slice:
    examples: int
    buyers: int
    """Distinct people."""
    models: dict[str, Metrics]

    @property
    def too_few(self) -> bool:
        return self.buyers < ENOUGH_BUYERS

    @property
    def has_an_auc(self) -> bool:
        """Resampling a handful of buyers gives an interval that is far too narrow to show."""
        return self.buyers >= 10
