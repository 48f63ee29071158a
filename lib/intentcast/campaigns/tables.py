"""Keeps count of who entered each segment and what they then bought, night by night."""

import operator
from datetime import date, timedelta
from functools import reduce
from hashlib import sha256

from pydantic import BaseModel
from pyspark.sql import functions as F

from intentcast.activation import files
from intentcast.campaigns.entries import (
    ALL_SEGMENTS,
    ALL_TARGETED,
    Totals,
    first_entries,
    lifts,
    totals,
    with_spending,
)
from intentcast.campaigns.lift import Lift
from intentcast.features.store import FeatureStore
from intentcast.identity.owners import with_owners
from intentcast.purchases.tables import purchase_totals
from intentcast.schemas import ENTRIES, LOGINS, PURCHASES, REFUNDS, SEGMENTS, UNDATED
from intentcast.sessions.sessionize import days_around
from intentcast.steps.context import Run
from intentcast.storage.transaction import Transaction

_SOURCES = "_entries.json"


class _Sources(BaseModel):
    """A digest of the segments that each day of entries was made from."""

    digests: dict[date, str] = {}
    count: str = ""
    """The dealing of the arms and the first night. With another, everyone enters anew."""
    first_exports: dict[str, date] = {}
    """By segment. It is kept here because `keep_days` drops the record of old exports."""


class _Counted(BaseModel):
    """For each night's entries: their totals, and a digest of all that these were counted from."""

    totals: dict[date, Totals] = {}
    digests: dict[date, str] = {}


def stage_entries(
    run: Run, transaction: Transaction, store: FeatureStore, nights: list[date], count: str, suppressed: list[str]
) -> None:
    """Bring `_entries` up to date, from the first of these nights whose segments are new or have been replaced."""
    sources, kept = run.warehouse.record(_SOURCES, _Sources), set(run.warehouse.days(ENTRIES))
    if sources.count != count:
        transaction.drop(ENTRIES, kept)
        sources, kept = _Sources(count=count, first_exports=sources.first_exports), set()
    for one in run.warehouse.record(files.RECORD, files.Exports).sent:
        if one.people and not one.needed:
            sources.first_exports[one.segment] = min(one.day, sources.first_exports.get(one.segment, one.day))

    # Nobody can have been treated before their list was used. `since` says when that was, for lists used otherwise.
    firsts = None if run.site.monitor.since else sources.first_exports
    used = {n: firsts is None or sorted(name for name, first in firsts.items() if first <= n) for n in nights}
    digests = {night: _digest(suppressed, used[night], transaction.file_names(SEGMENTS, night)) for night in nights}
    if stale := [night for night in nights if sources.digests.get(night) != digests[night] or night not in kept]:
        settled, anew = [n for n in nights if n < stale[0]], [n for n in nights if n >= stale[0]]
        members = run.warehouse.read(run.spark, SEGMENTS, anew)
        if firsts is not None:
            in_use = ((F.col("segment") == name) & (F.col("day") >= first) for name, first in firsts.items())
            members = members.where(reduce(operator.or_, in_use, F.lit(False)))
        people = with_owners(
            members.select("outcome", "segment", "person_id", "arm", "day"), store.people, run.spec.zone
        )
        earlier = run.warehouse.read(run.spark, ENTRIES, kept & {UNDATED, *settled})
        transaction.write(ENTRIES, anew, first_entries(people.select(*earlier.columns), earlier, suppressed))
        sources.digests = digests
    transaction.put(_SOURCES, sources)


def count_lifts(
    run: Run, transaction: Transaction, store: FeatureStore, entered: list[date], day: date
) -> dict[str, Lift]:
    """Only the nights whose entries or later orders have changed are counted again."""
    window, record = run.site.monitor.lift_days, f"{run.named('_lift')}.json"
    entries = {night: transaction.file_names(ENTRIES, night) for night in entered}
    tables, later_days = (LOGINS, run.own(PURCHASES), run.own(REFUNDS)), days_around(entered, -1, window)
    orders = {later: [transaction.file_names(table, later) for table in tables] for later in later_days if later <= day}

    def digest(night: date) -> str:
        # An order goes to its buyer's earliest entry, which may be on a night before.
        before = [entries.get(night - timedelta(days=back)) for back in range(window + 1)]
        after = [orders.get(night + timedelta(days=ahead)) for ahead in range(1, window + 1)]
        return _digest(run.outcome_name, run.spec.mapping, before, after)

    known, digests = run.warehouse.record(record, _Counted), {night: digest(night) for night in entered}
    if stale := [night for night in entered if known.digests.get(night) != digests[night]]:
        rows = transaction.read(run.spark, ENTRIES, days_around(stale, window, 0) & set(entered))
        ahead, lacking = days_around(stale, -1, window), purchase_totals(run).days_lacking_values()
        bought = store.purchases(ahead).withColumn("unvalued", F.col("bought_on").isin(lacking))
        own = rows.where(F.col("outcome") == run.outcome_name)
        found = totals(with_spending(own, bought, store.refunds(ahead), window))
        known.totals |= {night: found.get(night, {}) for night in stale}
    counted = _Counted(totals={night: known.totals[night] for night in entered}, digests=digests)
    transaction.put(record, counted)

    pooled = lifts(counted.totals, day)
    # A campaign that has ended, and whose segment is gone from the settings, still has its result.
    in_order = (ALL_TARGETED, *run.site.all_segments, *sorted(set(pooled) - {ALL_SEGMENTS}), ALL_SEGMENTS)
    return {segment: pooled[segment] for segment in in_order if segment in pooled}


def _digest(*sources: object) -> str:
    return sha256(str(sources).encode()).hexdigest()[:16]
