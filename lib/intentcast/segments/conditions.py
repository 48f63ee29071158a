"""Evaluates each segment's conditions for each person. Values from the settings enter queries only as literals."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.segments import Capped, Segment, Values
from intentcast.scoring.ranks import with_percentile
from intentcast.sources.event_types import in_categories
from intentcast.sources.owner import event_owner
from intentcast.sources.pages import is_among_pages
from intentcast.spark import union, value_in


@dataclass(frozen=True)
class SegmentInputs:
    """The data that conditions are evaluated on for one day. The mappings are keyed by outcome name."""

    day: date
    people: DataFrame
    """`person_id`, `owners`, `seen_on`, any `attributes`, and each outcome's `probability_` and `percentile_`.

    `seen_on` and the scores are null for a buyer who has not visited in the look-back.
    """
    sessions: Mapping[str, DataFrame]
    purchases: Mapping[str, DataFrame]
    events: DataFrame
    """The events of the look-back."""
    listed: DataFrame
    """Earlier nights of `segments`."""


def with_conditions(known: SegmentInputs, segments: Mapping[str, Segment], overall: Capped) -> DataFrame:
    """Return the people with four columns for each segment.

    `meets_<segment>` says whether they meet all its conditions, and `rested_<segment>` whether they are under its
    frequency caps. `close_<segment>` is the id of their high-intent session. `met_<segment>` is a bitmask with one bit
    for each of its `condition_keys` that they meet.
    """
    signals = list(_signals(known, segments))
    if overall.max_times or any(segment.max_times for segment in segments.values()):
        # Caps apply to both arms. Otherwise control would stay in segments that target has left, and bias the lift.
        owner = F.coalesce("visitor_id", "person_id").alias("owner")
        signals.append(known.listed.select(owner, F.struct("segment", "day").alias("listed")))
    rows = union(signals, fill_missing=True)
    latest = [F.max(name).alias(name) for name in rows.columns if name not in ("owner", "listed")]
    nights = [F.collect_set("listed").alias("listed")] if "listed" in rows.columns else []
    owners = known.people.select("person_id", F.explode("owners").alias("owner"))
    facts = owners.join(rows, "owner", "inner").groupBy("person_id").agg(*latest, *nights)

    columns, campaigns = {}, [name for name, segment in segments.items() if segment.use == "target"]
    for name, segment in segments.items():
        tests = list(_conditions(name, segment, known.day).values())
        bits = (F.when(test, 2**place).otherwise(0) for place, test in enumerate(tests))
        # Buyers who have not visited are eligible only for segments with `bought_within_days`.
        eligible = F.col("seen_on").isNotNull() | F.lit(bool(segment.bought_within_days))
        columns[f"met_{name}"] = F.when(eligible, sum(bits, F.lit(0))).otherwise(0)
        columns[f"meets_{name}"] = eligible & F.coalesce(reduce(operator.and_, tests, F.lit(True)), F.lit(False))
        columns[f"rested_{name}"] = _is_under_cap(segment, [name], known.day)
        if name in campaigns:
            columns[f"rested_{name}"] &= _is_under_cap(overall, campaigns, known.day)
        columns[f"close_{name}"] = (
            F.col(f"close_{name}.session_id") if segment.by_intent else F.lit(None).cast("string")
        )
    kept = [name for name in known.people.columns if name not in ("owners", "attributes")]
    return known.people.join(facts, "person_id", "left").select(*kept, *(c.alias(n) for n, c in columns.items()))


def _signals(known: SegmentInputs, segments: Mapping[str, Segment]) -> Iterator[DataFrame]:
    """Yield frames of an `owner` and something that they did. A person gets the maximum of each column."""
    for outcome, purchases in known.purchases.items():
        yield purchases.select("owner", F.struct("bought_at", "bought_on").alias(f"bought_{outcome}"))

    for name, segment in segments.items():
        if segment.min_intent_percentile is not None:
            recent = F.col("day") > known.day - timedelta(days=segment.intent_days)
            unbought = known.sessions[segment.outcome].where(recent & ~F.col("purchased") & F.col("intent").isNotNull())
            close = with_percentile(unbought, "intent").where(F.col("percentile") >= segment.min_intent_percentile)
            session = F.struct("started_at", "session_id").alias(f"close_{name}")
            yield close.select(F.col("visitor_id").alias("owner"), session)

    if seen := {
        f"{key}_{name}": test for name, one in segments.items() for key, test in _event_conditions(one).items()
    }:
        wanted = known.events.where(reduce(operator.or_, seen.values()))
        yield wanted.select(event_owner().alias("owner"), *(test.alias(name) for name, test in seen.items()))


def _event_conditions(segment: Segment) -> dict[str, Column]:
    tests = {}
    if segment.pages:
        tests["pages"] = is_among_pages(F.col("page"), segment.pages)
    if segment.categories:
        tests["categories"] = in_categories(segment.categories)
    if segment.events:
        tests["events"] = F.col("event").isin(*segment.events)
    return tests


def condition_keys(segment: Segment) -> list[str]:
    """Return the names of the settings that state the segment's conditions."""
    return list(_conditions("any", segment, date.max))


def _conditions(name: str, segment: Segment, day: date) -> dict[str, Column]:
    """Return each of the segment's conditions, keyed by the setting that states it."""
    percentile, bought = F.col(f"percentile_{segment.outcome}"), F.col(f"bought_{segment.outcome}")

    def within(on: Column, days: int) -> Column:
        return F.coalesce(on > day - timedelta(days=days), F.lit(False))

    tests = {}
    if segment.min_percentile is not None:
        tests["min_percentile"] = percentile >= segment.min_percentile
    if segment.max_percentile is not None:
        tests["max_percentile"] = percentile < segment.max_percentile
    if segment.by_intent:
        came_close_at = F.col(f"close_{name}.started_at")
        not_since = bought.isNull() | (bought["bought_at"] < came_close_at)
        tests["min_intent_percentile"] = came_close_at.isNotNull() & not_since
    for did, on in (("seen", F.col("seen_on")), ("bought", bought["bought_on"])):
        if least := getattr(segment, f"not_{did}_for_days"):
            tests[f"not_{did}_for_days"] = ~within(on, least)
        if most := getattr(segment, f"{did}_within_days"):
            tests[f"{did}_within_days"] = within(on, most)
    tests |= {key: F.col(f"{key}_{name}") for key in _event_conditions(segment)}
    if attributes := [test for key, values in segment.attributes.items() for test in _has(key, values)]:
        tests["attributes"] = reduce(operator.and_, attributes)
    return tests


def _has(attribute: str, values: Values) -> Iterator[Column]:
    value = value_in("attributes", attribute)
    number = value.try_cast("double")
    if values.one_of:
        # A spreadsheet may have saved 3 as 3.0.
        whole = F.regexp_replace(value, r"^(\d+)\.0+$", "$1")
        yield F.arrays_overlap(F.array(F.lower(value), whole), F.lit([one.strip().lower() for one in values.one_of]))
    if values.min is not None:
        yield (number >= values.min) & ~F.isnan(number)
    if values.max is not None:
        yield number <= values.max


def _is_under_cap(cap: Capped, counted: list[str], day: date) -> Column:
    if not cap.max_times:
        return F.lit(True)
    recent = F.filter("listed", lambda one: one.segment.isin(counted) & (one.day > day - timedelta(days=cap.per_days)))
    return F.coalesce(F.array_size(F.array_distinct(recent.day)), F.lit(0)) < cap.max_times
