"""Refuses segments that nobody can be in, or that refer to something which the settings lack."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from intentcast.config.conditions import Activity
from intentcast.config.measures import MEASURES
from intentcast.config.segments import Segment
from intentcast.errors import suggestion
from intentcast.schemas import CHURN_DAYS, Target


@dataclass(frozen=True)
class Available:
    """What the rest of the settings give a segment to work with."""

    targets: Mapping[str, Collection[Target]]
    """The targets of each outcome, with the main outcome first."""
    lookback_days: int
    keep_days: int | None
    has_customers: bool


def check_segments(segments: Mapping[str, Segment], available: Available) -> None:
    """Raise for a segment whose conditions nobody can meet, or that refers to something undefined."""
    for name, one in segments.items():
        for faults in (
            _undefined(one, segments, available),
            _too_far_back(one, available),
            _crossed_limits(one),
            _conflicts_on_visits(one, available.lookback_days),
            _conflicts_on_activities(one, available),
        ):
            for fault in faults:
                raise ValueError(f"[segments.{name}] {fault}")
    if not any(one.enabled for one in segments.values()):
        raise ValueError("every segment is turned off. Enable one")
    excluded_first(segments)


def excluded_first(segments: Mapping[str, Segment]) -> list[str]:
    """Return the segments' names with each after those that it excludes. Raise if the exclusions form a cycle."""
    try:
        return list(TopologicalSorter({name: one.exclude for name, one in segments.items()}).static_order())
    except CycleError as error:
        circle = " and ".join(sorted(set(error.args[1])))
        raise ValueError(f"the exclusions of {circle} form a cycle. Give them a priority instead") from error


def _undefined(one: Segment, segments: Collection[str], available: Available) -> Iterator[str]:
    if not (one.stated or one.rank_by):
        yield "has no condition. For all visitors, set min_percentile = 0, and for all buyers, min_orders = 1"
    if one.outcome not in available.targets:
        yield f'names the outcome "{one.outcome}". {suggestion(one.outcome, available.targets)}'
    for other in one.exclude:
        if other not in segments:
            yield f'excludes "{other}", which is not a segment. {suggestion(other, segments)}'
    if one.attributes and not available.has_customers:
        yield "asks for attributes, which need a [customers] table"
    for key, target in one.targets.items():
        if target in (Target.CHURN, Target.CUSTOMER) and one.outcome != next(iter(available.targets)):
            yield f'has {key}, which needs the "{target}" target. Only the main outcome has that'
        if target not in available.targets[one.outcome]:
            yield f'has {key}, which needs the "{target}" target. Add that to targets under [predictions]'


def _too_far_back(one: Segment, available: Available) -> Iterator[str]:
    lookback, kept = available.lookback_days, available.keep_days
    days = max(one.intent_days if one.by_intent else 1, one.seen_within_days or 1, one.not_seen_for_days or 1)
    if days > lookback:
        yield (
            f"looks back {days} days for visits, which cannot exceed lookback_days under [features] ({lookback}). "
            "An entry of did or did_not can have a longer window"
        )
    windows = [one.bought_within_days, one.not_bought_for_days, *(e.within_days for e in (*one.did, *one.did_not))]
    if kept and (days := max(window or 0 for window in windows)) > kept:
        yield f"looks back {days} days, which cannot exceed keep_days under [warehouse] ({kept})"


def _crossed_limits(one: Segment) -> Iterator[str]:
    for key, bound in one.bounds.items():
        least = getattr(one, f"min_{bound.measure}") or 0
        if bound.is_exclusive and least >= bound.limit:
            yield f"has a {key} that is not above its min_{bound.measure}"
        if least > bound.limit:
            yield f"has a {key} below its min_{bound.measure}"
    for key in ("max_size", "max_exported"):
        if (one.min_size or 0) > (getattr(one, key) or math.inf):
            yield f"has a min_size above its {key}"


def _conflicts_on_visits(one: Segment, lookback: int) -> Iterator[str]:
    """Compare `not_seen_for_days` with each key that only someone who has visited lately can meet."""
    visited = {key: lookback for key in ("pages", "countries", "devices") if getattr(one, key)}
    for key, bound in one.bounds.items():
        if MEASURES[bound.measure].target is Target.CHURN:
            visited[key] = min(CHURN_DAYS, lookback)
        elif MEASURES[bound.measure].target is Target.VISITOR or (key == "min_basket_value" and bound.limit):
            visited[key] = lookback
    if one.seen_within_days:
        visited["seen_within_days"] = one.seen_within_days
    for key, days in visited.items():
        if (one.not_seen_for_days or 0) >= days:
            yield f"can hold nobody: {key} needs a visit within {days} days, so not_seen_for_days must be below that"
    if one.among == "visitors" and one.not_seen_for_days == lookback:
        yield f'can hold nobody: it draws from the visitors of the last {lookback} days. Set among = "buyers"'


def _conflicts_on_activities(one: Segment, available: Available) -> Iterator[str]:
    needed = one.implied_purchases | {key: entry for key, (entry, did) in one.activities.items() if did}
    barred = {key: entry for key, (entry, did) in one.activities.items() if not did}
    if one.not_bought_for_days:
        barred["not_bought_for_days"] = Activity(action="buy", within_days=one.not_bought_for_days)
    if one.max_orders is not None:
        barred["max_orders"] = Activity.model_construct(action="buy", min_times=one.max_orders + 1)
    if one.among == "buyers":
        needed['among = "buyers"'] = Activity(action="buy")
    for key, entry in needed.items():
        for other_key, other in barred.items():
            if _implies(entry, other, available):
                yield f"can hold nobody: whoever meets {key} fails {other_key}"


def _implies(entry: Activity, other: Activity, available: Available) -> bool:
    """Return whether everyone who did `entry` also did `other`."""

    def days(activity: Activity) -> float:
        kept = available.keep_days or math.inf
        return min(kept, activity.within_days or (kept if activity.is_purchase else available.lookback_days))

    def is_narrower(key: str) -> bool:
        own, others = set(getattr(entry, key)), set(getattr(other, key))
        return not others or (bool(own) and own <= others)

    def kind(activity: Activity) -> tuple[str | None, bool, bool]:
        return activity.action, bool(activity.events), bool(activity.pages and not (activity.action or activity.events))

    is_within = days(entry) <= days(other) and entry.min_times >= other.min_times
    return (
        kind(entry) == kind(other) and is_within and all(map(is_narrower, ("events", "categories", "items", "pages")))
    )
