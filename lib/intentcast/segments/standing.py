"""Says why one person is left out of a segment, from their row of `Membership.people`."""

from collections.abc import Mapping
from typing import Any

from intentcast.config.segments import Capped, Segment
from intentcast.segments.members import Membership
from intentcast.segments.wording import condition_words

_DECIMALS = {"orders": 0, "days_since_order": 0, "intent": 4}


def why_out(chosen: Membership, name: str, overall: Capped, row: Mapping[str, Any]) -> dict[str, str]:
    """Return a sentence for each setting that keeps the person out of the segment, by its key. A member has none.

    A sentence on a measure gives the person's value.
    """
    if row[f"in_{name}"]:
        return {}
    segment, causes = chosen.segments[name], {}
    for place, (key, words) in enumerate(condition_words(segment).items()):
        if not row[f"met_{name}"] >> place & 1:
            value = _value(row, segment, segment.bounds[key].measure) if key in segment.bounds else ""
            causes[key] = f"Does not meet “{words}”{value}."
    if causes:
        return causes

    if excluding := [other for other in segment.exclude if row[f"meets_{other}"]]:
        causes["exclude"] = f"Qualifies for {' and '.join(excluding)}, which this segment excludes."
    if not row[f"rested_{name}"]:
        caps = (segment, overall) if segment.use == "target" else (segment,)
        limits = " or ".join(f"{cap.max_times} of any {cap.per_days} nights" for cap in caps if cap.max_times)
        causes["max_times"] = f"Has reached the frequency cap of {limits}."
    # Someone is in at most one of the segments that have a priority.
    for other, one in chosen.segments.items():
        if segment.priority and one.priority and one.priority <= segment.priority and row[f"in_{other}"]:
            causes["priority"] = f"Is in {other}, which has priority."
    if causes:
        return causes

    if name in chosen.too_small:
        return {"min_size": f"Qualifies, but the segment is left empty unless {segment.min_size:,} people do."}
    value = _value(row, segment, segment.ranking)
    return {"max_size": f"Qualifies, but is not among the first {segment.max_size:,}{value}."}


def measure_text(measure: str, value: float) -> str:
    """Return a probability as a percentage, and any other value with the decimals that suit it."""
    if measure.endswith("probability"):
        return f"{value:.2%}"
    return f"{value:,.{_DECIMALS.get(measure, 2)}f}"


def _value(row: Mapping[str, Any], segment: Segment, measure: str) -> str:
    column = f"{measure}_{segment.outcome}"
    return f" ({measure.replace('_', ' ')}: {'none' if row[column] is None else measure_text(measure, row[column])})"
