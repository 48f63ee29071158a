"""Names the findings of `monitor` as MLflow metrics."""

from intentcast.evaluation.metrics import Estimate
from intentcast.evaluation.summary import with_bounds
from intentcast.monitoring.findings import Findings
from intentcast.monitoring.model_findings import ModelFindings
from intentcast.schemas import Target


def metric_prefix(target: Target) -> str:
    """Return what the names of a target's metrics begin with, which is nothing for `visitor`."""
    return "" if target is Target.VISITOR else f"{target}/"


def metrics(findings: Findings) -> dict[str, float]:
    """Return one outcome's findings as MLflow metrics by name. `alarms` counts those of all its targets."""
    found = {"alarms": float(sum(len(model.alarms()) for model in findings.models.values()))}
    for target, model in findings.models.items():
        found |= {metric_prefix(target) + name: value for name, value in _of_model(model).items()}
    return found | _of_lifts(findings)


def _of_model(model: ModelFindings) -> dict[str, float]:
    estimates: dict[str, Estimate] = {}
    served, positives = model.served, model.served.target.positives.replace(" ", "_")
    counts = {f"drift/{name.replace(' ', '_')}": index for name, index in model.drift.items()}
    if served.target.follows_the_level:
        counts["level"] = served.level
    if served.last_day:
        counts["age_days"] = (model.day - served.last_day).days
    if live := model.live_accuracy:
        parts = {"live": live.pooled} | {f"live/{one.nights[0]}": one for one in live.by_night}
        for name, one in (parts | ({"live/control": live.pooled.control} if live.pooled.control else {})).items():
            estimates |= {f"{name}/auc": one.auc, f"{name}/top_tenth": one.ranks.top_tenth}
            if ratio := one.predicted_over_actual:
                estimates[f"{name}/predicted_over_actual"] = ratio
            counts |= {f"{name}/scores": one.part.examples, f"{name}/{positives}": one.part.buyers}
        # If the unfitted rule scored some of the nights, this ratio covers only the others.
        if live.fitted and (ratio := live.fitted.predicted_over_actual):
            estimates["live/predicted_over_actual"] = ratio
    if revenue := model.live_revenue:
        estimates["live/revenue/gini"] = revenue.metrics.gini
        estimates["live/revenue/predicted_over_actual"] = revenue.metrics.predicted_over_actual
    return counts | with_bounds(estimates)


def _of_lifts(findings: Findings) -> dict[str, float]:
    estimates: dict[str, Estimate] = {}
    counts: dict[str, float] = {}
    for segment, lift in findings.lifts.items():
        name = f"lift/{segment.replace(' ', '-')}"
        if lift.has_an_interval:
            estimates |= {f"{name}/relative": lift.relative(), f"{name}/difference": lift.difference}
            estimates[f"{name}/revenue_difference"] = lift.revenue
        keys = ["people", "buyers"] + ([] if lift.target.unvalued or lift.control.unvalued else ["revenue"])
        for side, arm in (("target", lift.target), ("control", lift.control)):
            counts |= {f"{name}/{side}_{key}": getattr(arm, key) for key in keys}
    return counts | with_bounds(estimates)
