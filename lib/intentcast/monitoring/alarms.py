"""The checks that call for retraining. Each yields one sentence for each problem that it finds."""

from collections.abc import Iterator, Mapping

from scipy.stats import poisson

from intentcast.config.site import Monitor
from intentcast.evaluation.gate import CALIBRATED, is_miscalibrated
from intentcast.monitoring.accuracy import PROBABILITY, Accuracy, LiveAccuracy, LiveRevenue
from intentcast.monitoring.drift import SCORES
from intentcast.schemas import Target

# With fewer buyers, the bootstrap interval is too narrow to base an alarm on.
BUYERS_FOR_AN_ALARM = 30
# Returns are harder to foresee than purchases, and a sound churn model can lie below 0.6.
_NEAR_CHANCE, _CHURN_NEAR_CHANCE = 0.6, 0.55
# The control arm is tested every morning, so the p-value threshold for an excess of buyers is strict.
_RARE = 0.001


def accuracy_alarms(live: LiveAccuracy, settings: Monitor, campaigns: bool) -> Iterator[str]:
    """Yield alarms for low AUC and miscalibration. `campaigns` says whether a list in use may have affected sales."""
    if _ranks_below(live.pooled, _CHURN_NEAR_CHANCE if live.pooled.target is Target.CHURN else _NEAR_CHANCE):
        yield f"It ranks little better than chance: its AUC is {live.pooled.auc:.3f}."
    elif live.tested:
        # The test AUC is an estimate too, and some weekly tests are lucky, so the limit uses its lower bound.
        tested, at_least = live.tested.tested_auc
        if _ranks_below(live.tested, at_least - settings.max_auc_loss):
            yield f"Its AUC has fallen from {tested:.3f} in its test to {live.tested.auc:.3f}."
    if live.fitted and _is_miscalibrated(live.fitted) and not may_be_campaigns(live.fitted, campaigns):
        yield f"It predicted {live.fitted.predicted_over_actual:.2f} times the actual {live.fitted.target.positives}."


def revenue_alarms(revenue: LiveRevenue, campaigns: bool) -> Iterator[str]:
    """Yield an alarm if expected revenue is far off. If `campaigns` may have added to sales, too little is no alarm."""
    ratio = revenue.metrics.predicted_over_actual
    if revenue.buyers >= BUYERS_FOR_AN_ALARM and is_miscalibrated(ratio) and not (campaigns and ratio.value < 1):
        yield f"It predicted {ratio:.2f} times the actual revenue."


def _ranks_below(live: Accuracy, limit: float) -> bool:
    if live.part.buyers < BUYERS_FOR_AN_ALARM or not live.auc.high < limit:
        return False
    # A campaign that converts people with low scores lowers the AUC, but not in the control arm.
    control = live.control
    return not (control and control.part.has_an_auc and control.auc.value > limit and control.auc.low > live.auc.value)


def _is_miscalibrated(live: Accuracy) -> bool:
    ratio = live.predicted_over_actual
    return live.part.buyers >= BUYERS_FOR_AN_ALARM and ratio is not None and is_miscalibrated(ratio)


def may_be_campaigns(live: Accuracy, campaigns: bool) -> bool:
    """Return whether campaigns may explain an excess of buyers, as the control arm does not show a model error."""
    if not _is_miscalibrated(live) or _ratio(live) > 1:
        return False
    if live.control is None:
        return campaigns
    untreated, buyers = _ratio(live.control), live.control.part.buyers
    if not untreated < CALIBRATED[0]:
        return True
    # Control may have too few buyers for a bootstrap, but a Poisson test is still valid.
    return campaigns and bool(poisson.sf(buyers - 1, buyers * untreated) > _RARE)


def _ratio(live: Accuracy) -> float:
    """Return predicted over actual buyers, which is NaN where nobody bought."""
    return live.part.models[PROBABILITY].predicted_over_actual.value


def drifted_inputs(drift: Mapping[str, float], settings: Monitor) -> list[str]:
    """Return each input whose population stability index exceeds `max_drift`, formatted with that index."""
    return [f"{name} ({index:.2f})" for name, index in drift.items() if name != SCORES and index > settings.max_drift]


def drift_alarms(drift: Mapping[str, float], settings: Monitor) -> Iterator[str]:
    """Yield an alarm if the scores have drifted. Drift in an input alone is not an alarm."""
    if drift.get(SCORES, 0) > settings.max_drift:
        inputs = ", ".join(drifted_inputs(drift, settings))
        also = f" So have these inputs: {inputs}." if inputs else ""
        yield f"Its scores have drifted since it was trained ({drift[SCORES]:.2f}).{also}"
