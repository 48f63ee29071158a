"""Gathers what the segments ask about each person's events, purchases, ids and earlier nights, in one aggregation."""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.conditions import Activity
from intentcast.config.event_mapping import EventMapping
from intentcast.config.segments import Capped, Segment
from intentcast.scoring.ranks import with_percentile
from intentcast.sources.event_types import in_categories, is_cart, is_page_view
from intentcast.sources.owner import event_owner, user_owner, user_without_device
from intentcast.sources.pages import is_among_pages
from intentcast.spark import union


@dataclass(frozen=True)
class SegmentInputs:
    """The data that conditions are evaluated on for one day. The mappings are keyed by outcome name, except `ids`."""

    day: date
    lookback_days: int
    people: DataFrame
    """`person_id`, `arm_id`, `owners`, `seen_on`, `traits`, any `attributes`, and each `<measure>_<outcome>`.

    `seen_on` is null for someone who has not visited in the look-back, and a score is null where it does not apply.
    """
    mappings: Mapping[str, EventMapping]
    sessions: Mapping[str, DataFrame]
    purchases: Mapping[str, DataFrame]
    """The rows of `by_owner`, as far back as any segment asks."""
    products: Mapping[str, DataFrame]
    """The `purchased_products`, for the outcomes whose segments ask what was bought."""
    events: DataFrame
    """The events of the look-back, or as far back as any segment asks."""
    ids: Mapping[str, DataFrame]
    """The result of `read_ids`, by the segment's name."""
    listed: DataFrame
    """Earlier nights of `segments`."""


class _Signal(NamedTuple):
    """Rows of an `owner` and further columns, each of which is reduced to one value for a person by `aggregate`."""

    rows: DataFrame
    aggregate: Callable[[str], Column]


def fact(key: str, segment: str) -> str:
    """Return the name of the column that `person_facts` has for a condition's key."""
    return f"{key.replace(' #', '')}__{segment}"


def within(on: Column, days: int, day: date) -> Column:
    """Return whether the date `on` is among the `days` days that end on `day`."""
    return F.coalesce(on > day - timedelta(days=days), F.lit(False))


def is_any_of(text: Column, names: Sequence[str]) -> Column:
    """Return whether `text` is one of `names`, ignoring case."""
    return F.lower(text).isin([name.strip().lower() for name in names])


def person_facts(known: SegmentInputs, segments: Mapping[str, Segment], overall: Capped) -> DataFrame:
    """Return `person_id` with their facts, for the people who have any.

    `bought_<outcome>` is their last purchase, `close_<segment>` their latest high-intent session, and `listed` their
    earlier nights. A `fact` column counts the events, purchases or ids that match a condition, and may be null for 0.
    """
    signals = [*_last_purchases(known), *_close_sessions(known, segments), *_events(known, segments)]
    signals += [*_purchases(known, segments), *_ids(known)]
    if overall.max_times or any(segment.max_times for segment in segments.values()):
        # Caps apply to both arms. Otherwise control would stay in segments that target has left, and bias the lift.
        owner = F.coalesce("visitor_id", user_owner(user_without_device(F.col("person_id")))).alias("owner")
        signals.append(_Signal(known.listed.select(owner, F.struct("segment", "day").alias("listed")), F.collect_set))
    facts = [one.aggregate(name).alias(name) for one in signals for name in one.rows.columns if name != "owner"]
    rows = union([one.rows for one in signals], fill_missing=True)
    people = known.people.select("person_id", F.explode("owners").alias("owner"))
    return people.join(rows, "owner", "inner").groupBy("person_id").agg(*facts)


def actors(known: SegmentInputs, segments: Collection[Segment]) -> Iterator[DataFrame]:
    """Yield the `visitor_id`, or else the `user_id`, of the events that the entries of `did` ask for, if any."""
    if tests := [_is_entry(known, one, entry) for one in segments for entry in one.did if not entry.is_purchase]:
        user = F.when(F.col("visitor_id").isNull(), F.col("user_id")).alias("user_id")
        yield known.events.where(reduce(operator.or_, tests)).select("visitor_id", user).distinct()


def _last_purchases(known: SegmentInputs) -> Iterator[_Signal]:
    for outcome, purchases in known.purchases.items():
        yield _Signal(purchases.select("owner", F.struct("bought_at", "bought_on").alias(f"bought_{outcome}")), F.max)


def _close_sessions(known: SegmentInputs, segments: Mapping[str, Segment]) -> Iterator[_Signal]:
    for name, segment in segments.items():
        if segment.min_intent_percentile is not None:
            recent = within(F.col("day"), segment.intent_days, known.day)
            unbought = known.sessions[segment.outcome].where(recent & ~F.col("purchased") & F.col("intent").isNotNull())
            close = with_percentile(unbought, "intent").where(F.col("percentile") >= segment.min_intent_percentile)
            session = F.struct("started_at", "session_id").alias(f"close_{name}")
            yield _Signal(close.select(F.col("visitor_id").alias("owner"), session), F.max)


def _events(known: SegmentInputs, segments: Mapping[str, Segment]) -> Iterator[_Signal]:
    tests: dict[str, Column] = {}
    for name, segment in segments.items():
        tests |= {fact(key, name): _is_recent(known) & test for key, test in _matches(segment).items()}
        for key, (entry, _) in segment.activities.items():
            if not entry.is_purchase:
                tests[fact(key, name)] = _is_entry(known, segment, entry)
    if tests:
        wanted = known.events.where(reduce(operator.or_, tests.values()))
        columns = (test.alias(name) for name, test in tests.items())
        yield _Signal(wanted.select(event_owner().alias("owner"), *columns), F.count_if)


def _is_recent(known: SegmentInputs, days: int | None = None) -> Column:
    # A plain comparison lets Spark skip the other days' files.
    return F.col("day") > known.day - timedelta(days=days or known.lookback_days)


def _is_entry(known: SegmentInputs, segment: Segment, entry: Activity) -> Column:
    kind = _kind_of_event(entry, known.mappings[segment.outcome])
    return _is_recent(known, entry.within_days) & kind & _matches_all(entry)


def _kind_of_event(entry: Activity, mapping: EventMapping) -> Column:
    if entry.action == "cart":
        return is_cart(mapping)
    if entry.events:
        return F.lit(True)
    # Otherwise a scroll would count as another view of its page, and a line of the orders file as a look at its item.
    return is_page_view(mapping) if entry.pages else ~F.col("offline")


def _purchases(known: SegmentInputs, segments: Mapping[str, Segment]) -> Iterator[_Signal]:
    for name, segment in segments.items():
        for key, (entry, _) in segment.activities.items():
            if not entry.is_purchase:
                continue
            rows = known.purchases[segment.outcome]
            if entry.within_days:
                rows = rows.where(within(F.col("bought_on"), entry.within_days, known.day))
            if entry.categories or entry.items:
                rows = rows.join(known.products[segment.outcome].where(_matches_all(entry)), "purchase_id", "semi")
            # A purchase has a row for each of its owners, and one person may be several of them.
            purchase = F.col("purchase_id").alias(fact(key, name))
            yield _Signal(rows.select("owner", purchase), lambda column: F.size(F.collect_set(column)))


def _ids(known: SegmentInputs) -> Iterator[_Signal]:
    for name, ids in known.ids.items():
        owner = F.explode(F.array_compact(F.array("visitor_id", user_owner(F.col("user_id")))))
        yield _Signal(ids.select(owner.alias("owner"), F.lit(True).alias(fact("ids", name))), F.count_if)


def _matches(wanted: Segment | Activity) -> dict[str, Column]:
    """Return a test of an event for each of the keys `pages`, `categories` and `events` that is set."""
    tests = {}
    if wanted.pages:
        tests["pages"] = is_among_pages(F.col("page"), wanted.pages)
    if wanted.categories:
        tests["categories"] = in_categories(wanted.categories)
    if wanted.events:
        tests["events"] = F.col("event").isin(*wanted.events)
    return tests


def _matches_all(entry: Activity) -> Column:
    is_item = is_any_of(F.col("item"), entry.items) | is_any_of(F.col("item_name"), entry.items)
    return reduce(operator.and_, _matches(entry).values(), is_item if entry.items else F.lit(True))
