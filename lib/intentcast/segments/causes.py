"""Explains why a segment is empty, by naming the settings that caused it."""

from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.errors import listing
from intentcast.segments.conditions import condition_keys
from intentcast.segments.members import Membership


def why_empty(chosen: Membership, names: Collection[str]) -> dict[str, str]:
    """Return for each of these empty segments, a sentence that names the setting which emptied it."""
    if not names:
        return {}
    met = chosen.people.agg(
        *(F.bit_or(f"met_{name}") for name in names), *(F.max(f"met_{name}") for name in names)
    ).collect()[0]
    causes = {}
    for name, by_anyone, by_one in zip(names, met[: len(names)], met[len(names) :], strict=True):
        segment = chosen.segments[name]
        keys = condition_keys(segment)
        limits = [key for key in ("exclude", "priority", "max_times") if getattr(segment, key)] or ["max_times"]
        if unmet := [key for place, key in enumerate(keys) if not (by_anyone or 0) >> place & 1]:
            causes[name] = f"Nobody meets {listing(unmet)} under [segments.{name}]."
        elif by_one != 2 ** len(keys) - 1:
            causes[name] = f"Nobody meets all of {listing(keys)} under [segments.{name}] together."
        else:
            causes[name] = f"All who qualify are left out by {' or '.join(limits)} under [segments.{name}]."
    return causes


def never_seen(events: DataFrame, names: Collection[str]) -> list[str]:
    """Return those of the event `names` that no row has."""
    seen = events.where(F.col("event").isin(*names)).select("event").distinct().collect() if names else []
    return sorted(set(names) - {row.event for row in seen})
