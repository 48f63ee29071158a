"""Reads what the segments' conditions ask about, and no more."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.segments import Segment
from intentcast.features.attributes import with_attributes
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.scoring.day import ScoredDay
from intentcast.segments.facts import SegmentInputs, actors
from intentcast.segments.guest_orders import guest_totals, with_guest_totals
from intentcast.segments.guests import has_guest_orders, orders_up_to, read_guests, with_arm_id
from intentcast.segments.id_tables import read_id_tables, without_forgotten
from intentcast.segments.people import measured_people, with_named
from intentcast.segments.products import purchased_products
from intentcast.sessions.sessionize import days_around
from intentcast.sources.customers import read_customers
from intentcast.spark import union
from intentcast.storage.declaration import Table
from intentcast.storage.tables import EVENTS, ORDER_EVENTS, PURCHASES, REFUNDS, SEGMENTS
from intentcast.storage.transaction import Transaction


def read_inputs(
    run: Run, transaction: Transaction, scored: ScoredDay, segments: Mapping[str, Segment]
) -> SegmentInputs:
    """Return the data on which these segments are evaluated for the scored day."""
    day, lookback, purchases, products = scored.day, run.spec.lookback_days, {}, {}
    for name, one in run.outcomes.items():
        own = [segment for segment in segments.values() if segment.outcome == name]
        days = _last_days(run, one.own(PURCHASES), day, _days_of_purchases(own))
        purchases[name] = scored.store.of(one).purchases(days)
        entries = [entry for segment in own for entry in (*segment.did, *segment.did_not)]
        if any(entry.is_purchase and (entry.categories or entry.items) for entry in entries):
            # A purchase from before these days may be repeated in them, and its lines must not go to another.
            orders, lines = (run.read(t, _last_days(run, t, day)) for t in (one.own(PURCHASES), ORDER_EVENTS))
            products[name] = purchased_products(orders, lines, one.spec.mapping)

    entries = [entry for segment in segments.values() for entry in (*segment.did, *segment.did_not)]
    longest = max([lookback, *(entry.within_days or 0 for entry in entries if not entry.is_purchase)])
    known = SegmentInputs(
        day,
        lookback,
        people=measured_people({name: scores.people for name, scores in scored.outcomes.items()}, segments.values()),
        mappings={name: one.spec.mapping for name, one in run.outcomes.items()},
        sessions={name: scores.sessions for name, scores in scored.outcomes.items()},
        purchases=purchases,
        products=products,
        events=scored.store.events(_last_days(run, EVENTS, day, longest)),
        ids=read_id_tables(run, transaction, segments),
        listed=run.read(SEGMENTS, days_around([day], run.site.capped_days - 1, -1)),
    )
    return replace(known, people=_with_tables(run, transaction, known, segments, scored.store.people))


def _with_tables(
    run: Run, transaction: Transaction, known: SegmentInputs, segments: Mapping[str, Segment], links: DataFrame
) -> DataFrame:
    """Return the people, and those whom only a table or an old event names, with `arm_id` and any `attributes`."""
    people, zone = known.people, run.spec.zone
    attributes = sorted({name for segment in segments.values() for name in segment.attributes})
    customers = read_customers(run.spark, run.site, attributes, transaction.checkpoint) if attributes else None

    wide = {name: one for name, one in segments.items() if one.among == "everyone" and not one.needs_a_visit}
    named = [*actors(known, wide.values()), *(ids for name, ids in known.ids.items() if name in wide)]
    if customers is not None and any(one.attributes for one in wide.values()):
        named.append(customers.select(F.lit(None).cast("string").alias("visitor_id"), "user_id"))
    if named:
        ids = without_forgotten(run, union(named))
        people = transaction.checkpoint(with_named(people, ids, links, known.day, zone))
    # Without an orders file, only a user of a shared device lacks orders, and only a table can name such a user.
    if named or has_guest_orders(run.site):
        for name, one in run.outcomes.items():
            bought, refunded = (orders_up_to(run, one.own(table), known.day) for table in (PURCHASES, REFUNDS))
            totals = guest_totals(bought, refunded, links, known.day, zone)
            people = transaction.checkpoint(with_guest_totals(people, totals, name))
    people = with_arm_id(people, read_guests(run, links, known.day, known.ids.values()))
    return people if customers is None else with_attributes(people, customers, zone)


def _days_of_purchases(segments: Collection[Segment]) -> int | None:
    """Return how many days of purchases the segments ask about, or None for all."""
    entries = [entry for one in segments for entry in (*one.did, *one.did_not) if entry.is_purchase]
    if not all(entry.within_days for entry in entries):
        return None
    windows = [entry.within_days for entry in entries]
    for one in segments:
        windows += [one.bought_within_days, one.not_bought_for_days, one.intent_days if one.by_intent else None]
    return max(filter(None, windows), default=1)


def _last_days(run: Run, table: Table, day: date, count: int | None = None) -> list[date]:
    """Return the table's days among the `count` that end on `day`, or all of them up to `day`."""
    stored = [one for one in run.warehouse.days_with_rows(table) if UNDATED < one <= day]
    return [one for one in stored if count is None or (day - one).days < count]
