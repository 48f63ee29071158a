"""Formats the findings of `monitor` as tables for the terminal."""

import math

from intentcast.campaigns.lift import Arm, Lift, Verdict
from intentcast.errors import listing
from intentcast.evaluation.metrics import Estimate
from intentcast.monitoring.accuracy import Accuracy, LiveAccuracy
from intentcast.monitoring.findings import Findings
from intentcast.reporting.page import TextTable


def percent(share: float) -> str:
    """Format a share as a percentage with at least two significant digits. NaN and infinity give ""."""
    if not math.isfinite(share):
        return ""
    return f"{share:.{max(0, 1 - math.floor(math.log10(100 * share))) if share > 0 else 0}%}"


def accuracy_table(live: LiveAccuracy) -> TextTable:
    """Return live accuracy for each night, for all nights together, and for the control arm."""

    def row(name: str, one: Accuracy) -> list[str]:
        ratio = one.predicted_over_actual
        figures = [f"{one.auc:.3f}", f"{ratio:.2f}" if ratio else "", f"{one.ranks.top_tenth:.0%}"]
        counts = [listing(one.versions), f"{one.part.examples:,}", f"{one.part.buyers:,}"]
        return [name, *counts, *(figures if one.part.has_an_auc else [""] * 3)]

    pooled, positives = live.pooled, live.pooled.target.positives.capitalize()
    rows = [*(row(str(one.nights[0]), one) for one in live.by_night), row("All", pooled)]
    return TextTable(
        ("Night", "Version", "Scores", positives, "AUC", "Predicted over actual", f"{positives} in the top tenth"),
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
