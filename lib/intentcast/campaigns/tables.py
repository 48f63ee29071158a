"""Maintains the `_entries` table and the per-night purchase totals from which lift is computed."""

import operator
from datetime import date
from functools import reduce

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
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sessions.sessionize import days_around
from intentcast.storage.tables import ENTRIES, LIFT_TOTALS, SEGMENTS
from intentcast.storage.transaction import Transaction

_COUNT = "_entries.json"


class _Count(BaseModel):
    count: str = ""
    """Identifies the arm assignment and the first night. When it changes, all entries are counted again."""
    first_exports: dict[str, date] = {}
    """Each segment's first export. It is kept here because `keep_days` drops the record of old exports."""


class _LiftTotals(BaseModel):
    totals: dict[date, Totals] = {}


def refresh_entries(
    run: Run, transaction: Transaction, store: FeatureStore, nights: list[date], count: str, suppressed: list[str]
) -> None:
    """Bring `_entries` up to date for these nights, from the first one that is stale."""
    record, kept = run.warehouse.record(_COUNT, _Count), set(run.warehouse.days(ENTRIES))
    if record.count != count:
        transaction.drop(ENTRIES, kept)
        record.count, kept = count, set()
    for one in run.warehouse.record(files.RECORD, files.Exports).sent:
        if one.people and not one.needed:
            record.first_exports[one.segment] = min(one.day, record.first_exports.get(one.segment, one.day))
    transaction.put(_COUNT, record)

    # Nobody was treated before their list was exported. For lists that are used without an export, `since` is the
    # start.
    firsts = None if run.site.monitor.since else record.first_exports
    used = {n: firsts is None or sorted(name for name, first in firsts.items() if first <= n) for n in nights}
    parameters = {night: (suppressed, used[night]) for night in nights}
    with transaction.rebuilding(ENTRIES, run.site, nights, parameters) as stale:
        if not stale:
            return
        up_to_date, to_rebuild = [n for n in nights if n < stale[0]], [n for n in nights if n >= stale[0]]
        members = run.read(SEGMENTS, to_rebuild).select("outcome", "segment", "person_id", "arm", "day")
        if firsts is not None:
            in_use = ((F.col("segment") == name) & (F.col("day") >= first) for name, first in firsts.items())
            members = members.where(reduce(operator.or_, in_use, F.lit(False)))
        people, earlier = (
            with_owners(members, store.people, run.spec.zone),
            run.read(ENTRIES, kept & {UNDATED, *up_to_date}),
        )
        transaction.write(ENTRIES, to_rebuild, first_entries(people.select(*earlier.columns), earlier, suppressed))


def count_lifts(
    run: Run, transaction: Transaction, store: FeatureStore, entered: list[date], day: date
) -> dict[str, Lift]:
    """Return each segment's lift as of `day`, for those who entered on these nights. Only stale nights are counted."""
    window, name = run.site.monitor.lift_days, f"{run.named('_lift')}.json"
    known = run.warehouse.record(name, _LiftTotals).totals
    days_to_buy = {night: min((day - night).days, window) for night in entered}
    dataset = LIFT_TOTALS.of_outcome(run.outcome)
    with transaction.rebuilding(dataset, run.site, entered, days_to_buy, stored=known) as stale:
        if stale:
            rows = transaction.read(run.spark, ENTRIES, days_around(stale, window, 0) & set(entered))
            ahead, lacking = days_around(stale, -1, window), purchase_totals(run).days_lacking_values()
            bought = store.purchases(ahead).withColumn("unvalued", F.col("bought_on").isin(lacking))
            own = rows.where(F.col("outcome") == run.outcome_name)
            found = totals(with_spending(own, bought, store.refunds(ahead), window))
            known |= {night: found.get(night, {}) for night in stale}
    counted = _LiftTotals(totals={night: known[night] for night in entered})
    transaction.put(name, counted)

    pooled = lifts(counted.totals, day)
    # A campaign that has ended, and whose segment is gone from the settings, still has its result.
    in_order = (ALL_TARGETED, *run.site.all_segments, *sorted(set(pooled) - {ALL_SEGMENTS}), ALL_SEGMENTS)
    return {segment: pooled[segment] for segment in in_order if segment in pooled}
