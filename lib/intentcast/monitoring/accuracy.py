"""Measures live accuracy: compares published scores with the purchases or visits that followed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import mean
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.evaluation.evaluate import evaluate
from intentcast.evaluation.metrics import BUYERS_FOR_AN_AUC, Estimate, Metrics, Slice
from intentcast.evaluation.revenue import RevenueMetrics, evaluate_revenue
from intentcast.features.labels import labelled_days
from intentcast.models.rule import UNFITTED
from intentcast.monitoring.night import ServedModel
from intentcast.schemas import Target

PROBABILITY, RANK = "probability", "rank"


class Group(NamedTuple):
    """The people scored on some nights: everyone, or only the control arm."""

    nights: tuple[date, ...]
    control: bool = False


@dataclass(frozen=True)
class Accuracy:
    """The accuracy of the scores of some nights, with the model that served each night."""

    served: Mapping[date, ServedModel]
    part: Slice
    control: "Accuracy | None" = None
    """The same nights in the control arm, which no campaign reaches."""

    @property
    def nights(self) -> list[date]:
        return sorted(self.served)

    @property
    def target(self) -> Target:
        return next(iter(self.served.values())).target

    @property
    def versions(self) -> list[int]:
        return sorted({one.version for one in self.served.values()})

    @property
    def ranks(self) -> Metrics:
        """The metrics of each night's own percentiles, which are what segments select by."""
        return self.part.models[RANK]

    @property
    def auc(self) -> Estimate:
        """The AUC of the probabilities, or of the percentiles if several versions, whose scales may differ, scored."""
        return (self.part.models[PROBABILITY] if len(self.versions) == 1 else self.ranks).auc

    @property
    def predicted_over_actual(self) -> Estimate | None:
        """None if the unfitted rule scored any of the nights, since its probabilities mean nothing."""
        fitted = all(one.model != UNFITTED for one in self.served.values())
        return self.part.models[PROBABILITY].predicted_over_actual if fitted else None

    @property
    def tested_auc(self) -> tuple[float, float]:
        """The mean test AUC of the nights' versions, and the mean lower bound of its interval."""
        tests = [(one.tested_auc, one.tested_auc_low) for one in self.served.values() if one.tested_auc]
        return mean(auc for auc, _ in tests), mean(low or auc for auc, low in tests)


@dataclass(frozen=True)
class LiveAccuracy:
    """Live accuracy pooled over all nights, over two subsets of them, and for each night."""

    pooled: Accuracy
    fitted: Accuracy | None
    """The nights that were scored by a fitted model, whose probabilities are meaningful."""
    tested: Accuracy | None
    """The nights whose versions have a test AUC, which the rule does not have."""
    by_night: list[Accuracy]


@dataclass(frozen=True)
class LiveRevenue:
    """The accuracy of expected revenue, pooled over the nights that had one."""

    nights: list[date]
    buyers: int
    """The number of distinct people whose revenue is known and above 0."""
    metrics: RevenueMetrics

    @property
    def has_a_gini(self) -> bool:
        """Whether there are enough buyers to show the figures, which takes as many as an AUC does."""
        return self.buyers >= BUYERS_FOR_AN_AUC


def live_revenue(labelled: DataFrame) -> LiveRevenue | None:
    """Return the accuracy of `expected_revenue` against `revenue`, or None if no such forecast met with revenue."""
    known = labelled.where(F.col("expected_revenue").isNotNull() & F.col("revenue").isNotNull())
    if not (found := evaluate_revenue(known, ["expected_revenue"])):
        return None
    buyers = F.count_distinct(F.when(F.col("revenue") > 0, F.col("person_id")))
    ((nights, count),) = known.agg(F.collect_set("day"), buyers).collect()
    return LiveRevenue(sorted(nights), count, found["expected_revenue"])


def matured_nights(
    nights: Mapping[date, ServedModel], logged: Sequence[date], spec: FeatureSpec, most: int
) -> dict[date, ServedModel]:
    """Return the latest `most` nights whose whole horizon is in the `logged` days, whichever versions scored them."""
    target = nights[max(nights)].target
    known = set(labelled_days(logged, spec, target))
    recent = max(nights) - timedelta(days=spec.horizon_of(target) + spec.lookback_days)
    return {night: nights[night] for night in sorted(n for n in nights if n in known and n > recent)[-most:]}


def count_groups(labelled: DataFrame, groups: Collection[Group]) -> dict[Group, Slice]:
    """Return each non-empty group's metrics. `labelled` has a row per person and night, with `label` and `control`."""
    named = {str(place): group for place, group in enumerate(groups)}
    slices = {
        name: F.col("day").isin(*group.nights) & (F.col("control") | F.lit(not group.control))
        for name, group in named.items()
    }
    found = evaluate(labelled.withColumn(RANK, F.col("percentile") / 100), [PROBABILITY, RANK], slices)
    return {named[name]: part for name, part in found.items()}


def live_accuracy(
    served: Mapping[date, ServedModel],
    count: Callable[[Collection[Group]], Mapping[Group, Slice]],
    each_night: bool = False,
) -> LiveAccuracy | None:
    """Return the accuracy of the nights in `served`, or None. `count` acts as `count_groups`, and is called once."""
    everything = tuple(served)
    fitted = tuple(night for night, one in served.items() if one.model != UNFITTED)
    tested = tuple(night for night, one in served.items() if one.tested_auc)
    singles = [(night,) for night in served if each_night]
    pools = [Group(nights, control) for nights in (everything, fitted, tested) if nights for control in (False, True)]
    found = count(dict.fromkeys([*pools, *map(Group, singles)]))

    def accuracy(nights: tuple[date, ...], control: bool = False) -> Accuracy | None:
        if (part := found.get(Group(nights, control))) is None:
            return None
        return Accuracy({night: served[night] for night in nights}, part, None if control else accuracy(nights, True))

    if (pooled := accuracy(everything)) is None:
        return None
    return LiveAccuracy(pooled, accuracy(fitted), accuracy(tested), [one for one in map(accuracy, singles) if one])
