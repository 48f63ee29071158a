"""Evaluates each segment's conditions for each person. Values from the settings enter queries only as literals."""

import operator
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.conditions import Values
from intentcast.config.measures import MEASURES, Bound
from intentcast.config.segments import Capped, Segment
from intentcast.segments.facts import SegmentInputs, fact, is_any_of, person_facts, within
from intentcast.spark import value_in


def with_conditions(known: SegmentInputs, segments: Mapping[str, Segment], overall: Capped) -> DataFrame:
    """Return the people with four columns for each segment, and with `last_bought_<outcome>`, which is a date.

    `meets_<segment>` says whether they meet all its conditions, and `rested_<segment>` whether they are under its
    frequency caps. `close_<segment>` is the id of their high-intent session. `met_<segment>` is a bitmask with one bit
    for each of its `condition_keys` that they meet.
    """
    columns = {f"last_bought_{outcome}": _last_bought(outcome, known.day) for outcome in known.purchases}
    campaigns = [name for name, segment in segments.items() if segment.use == "target"]
    for name, segment in segments.items():
        by_key = _conditions(name, segment, known.day)
        tests = [F.coalesce(by_key[key], F.lit(False)) for key in condition_keys(segment)]
        bits = (F.when(test, 2**place).otherwise(0) for place, test in enumerate(tests))
        columns[f"met_{name}"] = sum(bits, F.lit(0).cast("long"))
        columns[f"meets_{name}"] = reduce(operator.and_, tests)
        columns[f"rested_{name}"] = _is_under_cap(segment, [name], known.day)
        if name in campaigns:
            columns[f"rested_{name}"] &= _is_under_cap(overall, campaigns, known.day)
        columns[f"close_{name}"] = (
            F.col(f"close_{name}.session_id") if segment.by_intent else F.lit(None).cast("string")
        )
    kept = [name for name in known.people.columns if name not in ("owners", "attributes")]
    people = known.people.join(person_facts(known, segments, overall), "person_id", "left")
    return people.select(*kept, *(column.alias(name) for name, column in columns.items()))


def condition_keys(segment: Segment) -> list[str]:
    """Return the keys that state the segment's conditions. The first is `among`, whether or not it is written.

    In a segment without any other condition, `rank_by` is one: its members have something to be ranked by.
    """
    return ["among", *(segment.stated or ["rank_by"])]


def measure(name: str, segment: Segment) -> Column:
    """Return one of the `MEASURES`, for the segment's outcome."""
    value = F.col(f"{name}_{segment.outcome}")
    if name in ("orders", "past_revenue"):
        # Someone whom the logs do not know has bought nothing. A buyer's null revenue is unknown, and stays so.
        return F.when(F.col(f"orders_{segment.outcome}").isNull(), 0).otherwise(value)
    return value


def _last_bought(outcome: str, day: date) -> Column:
    """`days_since_order` covers all kept days. The recent purchases add a person's orders on a shared device."""
    remembered = F.date_sub(F.lit(day), F.col(f"days_since_order_{outcome}").cast("int"))
    return F.greatest(F.col(f"bought_{outcome}.bought_on"), remembered)


def _conditions(name: str, segment: Segment, day: date) -> dict[str, Column]:
    """Return a test for each of the segment's `condition_keys`. Null means that it is not met."""
    last_bought = _last_bought(segment.outcome, day)
    is_visitor, is_buyer = F.col("seen_on").isNotNull(), last_bought.isNotNull()
    # The people whom one segment has brought in must not join another by the mere absence of something.
    is_known = is_visitor | is_buyer | F.lit(segment.names_its_people)
    among = {"visitors": is_visitor, "buyers": is_buyer, "everyone": is_known}
    tests = {"among": among[segment.among], "rank_by": _has_a_rank(segment)}
    tests |= {key: _is_within_bound(bound, segment) for key, bound in segment.bounds.items()}

    if segment.by_intent:
        came_close_at, bought = F.col(f"close_{name}.started_at"), F.col(f"bought_{segment.outcome}")
        not_since = bought.isNull() | (bought["bought_at"] < came_close_at)
        tests["min_intent_percentile"] = came_close_at.isNotNull() & not_since
    for did, on in (("seen", F.col("seen_on")), ("bought", last_bought)):
        if least := getattr(segment, f"not_{did}_for_days"):
            tests[f"not_{did}_for_days"] = ~within(on, least, day)
        if most := getattr(segment, f"{did}_within_days"):
            tests[f"{did}_within_days"] = within(on, most, day)

    tests |= {key: F.col(fact(key, name)) > 0 for key in ("pages", "categories", "events", "ids")}
    for key, (entry, wanted) in segment.activities.items():
        tests[key] = (F.coalesce(fact(key, name), F.lit(0)) >= entry.min_times) == F.lit(wanted)
    for key, trait in (("countries", "country"), ("devices", "device")):
        if names := getattr(segment, key):
            tests[key] = is_any_of(value_in("traits", trait), names)
    if attributes := [test for key, values in segment.attributes.items() for test in _has(key, values)]:
        tests["attributes"] = reduce(operator.and_, attributes)
    return tests


def _is_within_bound(bound: Bound, segment: Segment) -> Column:
    value = measure(bound.measure, segment)
    if bound.measure in ("past_revenue", "basket_value"):
        # A sum of prices such as 33.3 + 33.3 + 33.4 is not exactly 100 in floating point.
        value = F.round(value, 6)
    if bound.is_min:
        return value >= bound.limit
    return value < bound.limit if bound.is_exclusive else value <= bound.limit


def _has_a_rank(segment: Segment) -> Column:
    value = measure(segment.ranking, segment)
    is_a_total = not MEASURES[segment.ranking].target and segment.ranking != "days_since_order"
    return value > 0 if is_a_total else value.isNotNull()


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
