"""Formats findings for `monitor`: tables for the terminal, and metrics for MLflow."""

import math

from intentcast.campaigns.lift import Arm, Lift, Verdict
from intentcast.errors import listing
from intentcast.evaluation.metrics import Estimate
from intentcast.evaluation.summary import with_bounds
from intentcast.monitoring.accuracy import Accuracy
from intentcast.monitoring.findings import Findings
from intentcast.reporting.page import TextTable


def percent(share: float) -> str:
    """Format a share as a percentage with at least two significant digits. NaN and infinity give ""."""
    if not math.isfinite(share):
        return ""
    return f"{share:.{max(0, 1 - math.floor(math.log10(100 * share))) if share > 0 else 0}%}"


def accuracy_table(findings: Findings) -> TextTable:
    """Return live accuracy for each night, for all nights together, and for the control arm."""

    def row(name: str, one: Accuracy) -> list[str]:
        ratio = one.predicted_over_actual
        figures = [f"{one.auc:.3f}", f"{ratio:.2f}" if ratio else "", f"{one.ranks.top_tenth:.0%}"]
        counts = [listing(one.versions), f"{one.part.examples:,}", f"{one.part.buyers:,}"]
        return [name, *counts, *(figures if one.part.has_an_auc else [""] * 3)]

    assert findings.live_accuracy
    pooled = findings.live_accuracy.pooled
    rows = [*(row(str(one.nights[0]), one) for one in findings.live_accuracy.by_night), row("All", pooled)]
    return TextTable(
        ("Night", "Version", "Scores", "Buyers", "AUC", "Predicted over actual", "Buyers in the top tenth"),
        [*rows, row("Control", pooled.control)] if pooled.control else rows,
    )


def conversion_table(findings: Findings) -> TextTable:
    """Return each segment's buyers by arm, with its lift and verdict."""

    def bought(arm: Arm) -> str:
        return f"{arm.buyers:,} of {arm.people:,}" + (f" ({percent(arm.rate().value)})" if arm.people else "")

    def verdict(lift: Lift) -> str:
        found = findings.verdict(lift)
        return f"{found}: {findings.wait(lift)}" if found is Verdict.TOO_EARLY else found

    return TextTable(
        ("Segment", "Target bought", "Control bought", "Lift", "Verdict"),
        [
            (
                name,
                bought(lift.target),
                bought(lift.control),
                f"{lift.relative():+.0%}" if lift.has_an_interval else "too few buyers",
                verdict(lift),
            )
            for name, lift in findings.lifts.items()
        ],
    )


def revenue_table(findings: Findings) -> TextTable:
    """Return each segment's revenue by arm and the difference, for the segments that have revenue."""

    def row(name: str, lift: Lift) -> list[str]:
        arms = [f"{arm.revenue:,.0f} ({arm.revenue_a_person:,.2f})" for arm in (lift.target, lift.control)]
        differences = [f"{lift.revenue:+,.2f}", f"{extra(lift.revenue, lift):+,.0f}"]
        return [name, *arms, *(differences if lift.has_an_interval else ["too few buyers", ""])]

    return TextTable(
        ("Segment", "Target revenue (each)", "Control revenue (each)", "Difference, each", "Extra revenue"),
        [row(name, lift) for name, lift in findings.lifts.items() if has_revenue(lift)],
    )


def has_revenue(lift: Lift) -> bool:
    """Return whether the revenue difference has an interval that can be shown."""
    return lift.revenue.high > lift.revenue.low


def lacks_values(lift: Lift) -> bool:
    """Return whether purchases without a value hide the revenue. It is false if there is no revenue at all."""
    arms = (lift.target, lift.control)
    return any(arm.unvalued for arm in arms) and any(arm.revenue for arm in arms)


def extra(each: Estimate, lift: Lift) -> Estimate:
    """Scale a difference per person to the whole target arm."""
    return Estimate(*(value * lift.target.people for value in each))


def metrics(findings: Findings) -> dict[str, float]:
    """Return the findings as MLflow metrics by name."""
    estimates: dict[str, Estimate] = {}
    counts = {"alarms": float(len(findings.alarms()))}
    counts |= {f"drift/{name.replace(' ', '_')}": index for name, index in findings.drift.items()}
    if findings.live_accuracy:
        pooled = findings.live_accuracy.pooled
        parts = {"live": pooled} | {f"live/{one.nights[0]}": one for one in findings.live_accuracy.by_night}
        for name, one in (parts | ({"live/control": pooled.control} if pooled.control else {})).items():
            estimates |= {f"{name}/auc": one.auc, f"{name}/top_tenth": one.ranks.top_tenth}
            if ratio := one.predicted_over_actual:
                estimates[f"{name}/predicted_over_actual"] = ratio
            counts |= {f"{name}/scores": one.part.examples, f"{name}/buyers": one.part.buyers}
        # If the unfitted rule scored some of the nights, this ratio covers only the others.
        if findings.live_accuracy.fitted and (ratio := findings.live_accuracy.fitted.predicted_over_actual):
            estimates["live/predicted_over_actual"] = ratio
    for segment, lift in findings.lifts.items():
        name = f"lift/{segment.replace(' ', '-')}"
        if lift.has_an_interval:
            estimates |= {f"{name}/relative": lift.relative(), f"{name}/difference": lift.difference}
            estimates[f"{name}/revenue_difference"] = lift.revenue
        keys = ["people", "buyers"] + ([] if lift.target.unvalued or lift.control.unvalued else ["revenue"])
        for side, arm in (("target", lift.target), ("control", lift.control)):
            counts |= {f"{name}/{side}_{key}": getattr(arm, key) for key in keys}
    return counts | with_bounds(estimates)
