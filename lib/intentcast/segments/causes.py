"""Explains why a segment is empty, or a condition has no effect, by naming the settings that caused it."""

from collections.abc import Collection

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.measures import MEASURES, REVENUES
from intentcast.errors import listing
from intentcast.segments.conditions import condition_keys, measure
from intentcast.segments.members import Membership


def why_empty(chosen: Membership, names: Collection[str]) -> dict[str, str]:
    """Return for each of these empty segments, a sentence that names the setting which emptied it."""
    if not names:
        return {}
    # Only those whom a segment draws from count, and that is the first bit.
    masks = [F.when(_bit(name, 0), F.col(f"met_{name}")) for name in names]
    met = chosen.people.agg(*map(F.bit_or, masks), *map(F.max, masks)).collect()[0]
    causes = {}
    for name, by_anyone, by_one in zip(names, met[: len(names)], met[len(names) :], strict=True):
        segment = chosen.segments[name]
        keys = condition_keys(segment)
        limits = [key for key in ("exclude", "priority", "max_times") if getattr(segment, key)] or ["max_times"]
        if by_anyone is None:
            whom = "visitors or buyers" if segment.among == "everyone" else segment.among
            causes[name] = f"It draws from {whom}, and there are none. Check among under [segments.{name}]."
        elif unmet := [key for place, key in enumerate(keys) if not by_anyone >> place & 1]:
            causes[name] = f"Nobody meets {listing(unmet)} under [segments.{name}]."
        elif by_one != 2 ** len(keys) - 1:
            causes[name] = f"Nobody meets all of {listing(keys[1:])} under [segments.{name}] together."
        else:
            causes[name] = f"All who qualify are left out by {' or '.join(limits)} under [segments.{name}]."
    return causes


def unmatched(chosen: Membership) -> list[str]:
    """Return a warning for each `did_not` entry, table of ids and score that nobody in the logs has.

    Such a mistake need not empty a segment. It can let in the very people who were meant to be left out.
    """
    matches = {}
    for name, segment in chosen.segments.items():
        capped = {key: segment.ranking for key in ("max_size", "max_exported") if getattr(segment, key)}
        for key, used in (segment.measures if segment.rank_by else segment.measures | capped).items():
            if (target := MEASURES[used].target) and (used in REVENUES.values() or not target.is_essential):
                text = (
                    f"Nobody has the {used} that {key} under [segments.{name}] needs. "
                    f"Run `intentcast train`, and check its notes on the {target} target."
                )
                matches[text] = measure(used, segment).isNotNull()
        for place, key in enumerate(condition_keys(segment)):
            if key == "ids":
                text = f"None of the ids under [segments.{name}] is of a recent visitor or a buyer. Check the column."
                in_logs = F.coalesce("seen_on", f"last_bought_{segment.outcome}").isNotNull()
                matches[text] = _bit(name, place) & in_logs
            elif key.startswith("did_not"):
                text = f"{key} under [segments.{name}] leaves nobody out. Check that the logs have what it names."
                matches[text] = ~_bit(name, place)
    found = chosen.people.agg(*map(F.max, matches.values())).collect()[0] if matches else ()
    return [text for text, by_anyone in zip(matches, found, strict=True) if not by_anyone]


def _bit(name: str, place: int) -> Column:
    return F.col(f"met_{name}").bitwiseAND(2**place) != 0


def never_seen(events: DataFrame, names: Collection[str]) -> list[str]:
    """Return those of the event `names` that no row has."""
    seen = events.where(F.col("event").isin(*names)).select("event").distinct().collect() if names else []
    return sorted(set(names) - {row.event for row in seen})
