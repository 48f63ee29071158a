"""The checks that call for retraining. Each gives a sentence for what it finds, or nothing."""

from collections.abc import Iterator, Mapping

from scipy.stats import poisson

from intentcast.config.site import Monitor
from intentcast.evaluation.gate import CALIBRATED, is_miscalibrated
from intentcast.monitoring.accuracy import PROBABILITY, Accuracy, LiveAccuracy
from intentcast.monitoring.drift import SCORES

# With fewer, resampling gives an interval too narrow to raise an alarm on.
BUYERS_FOR_AN_ALARM = 30
_NEAR_CHANCE = 0.6
# The control arm is looked at every morning, so only a rare excess of buyers counts.
_RARE = 0.001


def accuracy_alarms(live: LiveAccuracy, settings: Monitor, campaigns: bool) -> Iterator[str]:
    """`campaigns` says whether any list was in use, and so may have changed who bought."""
    if _ranks_below(live.pooled, _NEAR_CHANCE):
        yield f"It ranks little better than chance: its AUC is {live.pooled.auc:.3f}."
    elif live.tested:
        # The test was a sample too, and among a year of weekly tests some are lucky.
        tested, at_least = live.tested.tested_auc
        if _ranks_below(live.tested, at_least - settings.max_auc_loss):
            yield f"Its AUC has fallen from {tested:.3f} in its test to {live.tested.auc:.3f}."
    if live.fitted and _is_miscalibrated(live.fitted) and not may_be_campaigns(live.fitted, campaigns):
        yield f"It predicted {live.fitted.predicted_over_actual:.2f} times the actual buyers."


def _ranks_below(live: Accuracy, limit: float) -> bool:
    if live.part.buyers < BUYERS_FOR_AN_ALARM or not live.auc.high < limit:
        return False
    # A campaign that wins over people with low scores lowers the AUC, but not in the control arm.
    control = live.control
    return not (control and control.part.has_an_auc and control.auc.value > limit and control.auc.low > live.auc.value)


def _is_miscalibrated(live: Accuracy) -> bool:
    ratio = live.predicted_over_actual
    return live.part.buyers >= BUYERS_FOR_AN_ALARM and ratio is not None and is_miscalibrated(ratio)


def may_be_campaigns(live: Accuracy, campaigns: bool) -> bool:
    """Whether far more bought than predicted, and the control arm does not show that the model is to blame."""
    if not _is_miscalibrated(live) or _ratio(live) > 1:
        return False
    if live.control is None:
        return campaigns
    untreated, buyers = _ratio(live.control), live.control.part.buyers
    if not untreated < CALIBRATED[0]:
        return True
    # Control may have a handful of buyers. That is too few to resample, and a Poisson test still holds.
    return campaigns and bool(poisson.sf(buyers - 1, buyers * untreated) > _RARE)


def _ratio(live: Accuracy) -> float:
    """Predicted over actual buyers, which is NaN where nobody bought."""
    return live.part.models[PROBABILITY].predicted_over_actual.value


def drifted_inputs(drift: Mapping[str, float], settings: Monitor) -> list[str]:
    return [f"{name} ({index:.2f})" for name, index in drift.items() if name != SCORES and index > settings.max_drift]


def drift_alarms(drift: Mapping[str, float], settings: Monitor) -> Iterator[str]:
    """An input that drifts matters only if the scores move with it."""
    if drift.get(SCORES, 0) > settings.max_drift:
        inputs = ", ".join(drifted_inputs(drift, settings))
        also = f" So have these inputs: {inputs}." if inputs else ""
        yield f"Its scores have drifted since it was trained ({drift[SCORES]:.2f}).{also}"
