"""The latest findings in brief. `status` shows them, and a night repeats those that only `monitor` measures."""

from datetime import date
from math import isfinite
from typing import Self

from pydantic import BaseModel

from intentcast.evaluation.metrics import Estimate
from intentcast.monitoring.accuracy import LiveAccuracy, LiveRevenue

ALARMS = "_alarms.json"
_REPEATED_DAYS = 14


class _Kept(BaseModel):
    day: date
    """The night as of which it was measured."""
    nights: list[date]
    """The nights whose scores were judged."""
    predicted_over_actual: float | None
    alarms: list[str]


class KeptAccuracy(_Kept):
    """The figures are None where there are too few positive labels. For `churn` they are of the chance of a return."""

    auc: float | None
    is_tested: bool
    """Whether there was a live AUC to compare with that of the versions' tests."""

    @classmethod
    def of(cls, day: date, live: LiveAccuracy, alarms: list[str]) -> Self:
        pooled, fitted = live.pooled, live.fitted
        return cls(
            day=day,
            nights=pooled.nights,
            auc=_value(pooled.auc) if pooled.part.has_an_auc else None,
            predicted_over_actual=_value(fitted.predicted_over_actual) if fitted and fitted.part.has_an_auc else None,
            is_tested=bool(live.tested and live.tested.part.has_an_auc),
            alarms=alarms,
        )


class KeptRevenue(_Kept):
    """The figures are None where there are too few buyers."""

    gini: float | None

    @classmethod
    def of(cls, day: date, live: LiveRevenue, alarms: list[str]) -> Self:
        figures = (live.metrics.gini, live.metrics.predicted_over_actual)
        gini, ratio = (_value(one) if live.has_a_gini else None for one in figures)
        return cls(day=day, nights=live.nights, gini=gini, predicted_over_actual=ratio, alarms=alarms)


class Measurements(BaseModel):
    """One target's live accuracy, and that of its expected revenue. Each is None until its labels have matured."""

    accuracy: KeptAccuracy | None = None
    revenue: KeptRevenue | None = None

    def repeated_on(self, day: date) -> "Measurements":
        """Return those that were measured in the two weeks up to `day`."""
        return Measurements(**{name: one for name, one in self if one and 0 <= (day - one.day).days <= _REPEATED_DAYS})


class Alarms(BaseModel):
    """The reasons to retrain as of the latest night, the versions that served it and their figures, by `model_key`."""

    day: date = date.min
    versions: dict[str, int] = {}
    reasons: dict[str, list[str]] = {}
    drift: dict[str, float] = {}
    """The population stability index of the scores."""
    measurements: dict[str, Measurements] = {}


def _value(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate and isfinite(estimate.value) else None
