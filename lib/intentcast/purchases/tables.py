"""Keeps `purchases` and `refunds` up to date with `events`.

An order's first copy may arrive at any time, and makes a repeat of what was a purchase on any later day. So the few
events that mention an order are kept in a table of their own, all of them are resolved together, and only the days
whose result differs are written. That is also what a rebuild does, so the two cannot disagree.
"""

import operator
from datetime import date
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.errors import listing
from intentcast.purchases.currency import exchange_rate
from intentcast.purchases.deduplicate import first_appearances
from intentcast.purchases.refunds import find_refunds, gives_money_back
from intentcast.purchases.totals import DayTotals, Totals, count_by_day
from intentcast.schemas import EVENTS, ORDER_EVENTS, PURCHASES, REFUNDS, UNDATED
from intentcast.sources.event_types import is_purchase
from intentcast.sources.formats import event_mappings
from intentcast.spark import day_of
from intentcast.steps.context import Run
from intentcast.storage.manifest import Manifest
from intentcast.storage.transaction import Transaction


def purchase_totals(run: Run) -> Totals:
    return run.warehouse.record(_record(run), Totals)


def _record(run: Run) -> str:
    return f"{run.named('_purchases')}.json"


def stage_purchases(run: Run, transaction: Transaction, manifest: Manifest, days: set[date]) -> set[date]:
    """Stage every outcome's tables after the events of `days` changed. Returns the days that the main one's did."""
    kept, settings = set(manifest.dated()), run.site.revenue.model_dump_json()
    transaction.drop(ORDER_EVENTS, set(run.warehouse.days(ORDER_EVENTS)) - kept - {UNDATED})
    own = {one.own(table).name for one in _each(run) for table in (PURCHASES, REFUNDS)}
    for table in run.warehouse.of_every_outcome(PURCHASES, REFUNDS):
        if table.name not in own:
            # Its outcome has left the settings, so nothing would keep it up to date, not even `forget`.
            transaction.drop(table, run.warehouse.days(table))
    if days:
        kinds = (is_purchase(one) | gives_money_back(one) for one in event_mappings(run.site).values())
        mentions = transaction.read(run.spark, EVENTS, days).where(reduce(operator.or_, kinds))
        transaction.write(ORDER_EVENTS, days, mentions.hint("rebalance", "day"))
    elif all((totals := purchase_totals(one)).settings == settings and set(totals.days) == kept for one in _each(run)):
        return set()

    rows = transaction.read(run.spark, ORDER_EVENTS, kept | {UNDATED})
    rows = rows.withColumn("day", day_of(F.col("time"), run.spec.zone))
    changed = [_stage_outcome(one, transaction, rows, kept, settings) for one in _each(run)]
    return changed[0]


def drop_old_purchases(run: Run, transaction: Transaction, kept_from: date, visitors: DataFrame) -> None:
    """Drop the days before `kept_from`, but remember the orders whose repeat or refund could pass for a new one.

    Those are the orders that a kept day mentions, and the orders of `visitors`, who still come.
    """
    warehouse = run.warehouse
    for table in (ORDER_EVENTS, *warehouse.of_every_outcome(PURCHASES, REFUNDS)):
        transaction.drop(table, (day for day in warehouse.days(table) if UNDATED < day < kept_from))
    for one in _each(run):
        totals = purchase_totals(one)
        totals.days = {day: counted for day, counted in totals.days.items() if day >= kept_from}
        transaction.put(_record(one), totals)

    rows, is_old = warehouse.read(run.spark, ORDER_EVENTS), F.col("day") < kept_from
    mentioned = rows.where(~is_old).unionByName(rows.join(visitors, "visitor_id", "semi"))
    remembered = rows.where(is_old).join(mentioned, "order_id", "semi")
    transaction.write(ORDER_EVENTS, [UNDATED], remembered.withColumn("day", F.lit(UNDATED)))


def _each(run: Run) -> list[Run]:
    return list(run.outcomes.values())


def _stage_outcome(run: Run, transaction: Transaction, rows: DataFrame, kept: set[date], settings: str) -> set[date]:
    before, (currency, resolved) = purchase_totals(run), _resolved(run, transaction, rows)
    counted = count_by_day(resolved) if resolved else {}
    now = Totals(settings=settings, currency=currency, days={day: counted.get(day, DayTotals()) for day in kept})
    changed = {day for day in kept if before.days.get(day) != now.days[day]}

    for table, is_refund in ((run.own(PURCHASES), False), (run.own(REFUNDS), True)):
        stored = set(run.warehouse.days(table))
        transaction.drop(table, stored - kept)
        # A rebuild has dropped the stored days, though their totals may be the same.
        if days := changed | {day for day in kept if not transaction.file_names(table, day)}:
            own = run.warehouse.read(run.spark, table, [])
            if resolved and any(now.days[day].refunds if is_refund else now.days[day].purchases for day in days):
                own = resolved.where((F.col("is_refund") == is_refund) & F.col("day").isin(*days))
                own = own.hint("rebalance", "day")
            transaction.write(table, days, own)
    transaction.put(_record(run), now)
    _warn_of_values(run, now, changed)
    return changed


def _resolved(run: Run, transaction: Transaction, rows: DataFrame) -> tuple[str | None, DataFrame | None]:
    """The site's currency, and the purchases and refunds together, unless there are none."""
    mapping = run.spec.mapping
    rows = rows.where(is_purchase(mapping) | gives_money_back(mapping))
    count, refunds, currencies, in_dollars = rows.agg(
        F.count("*"),
        F.count_if(gives_money_back(mapping)),
        F.slice(F.collect_set(F.when(F.col("value") != 0, F.col("currency"))), 1, 2),
        F.count("value_usd"),
    ).collect()[0]
    currency, rate = exchange_rate(run.site.revenue, currencies, in_dollars > 0)
    if not count:
        return currency, None

    rows = rows.withColumn("rate", rate)
    found = first_appearances(rows, mapping, run.spec.gap).withColumn("is_refund", F.lit(False))
    if refunds:
        found = transaction.checkpoint(found)
        # A refund that names no order cannot be told to be about a further outcome.
        returned = find_refunds(rows, found, mapping, with_unmatched=not run.outcome)
        found = found.unionByName(returned.withColumn("is_refund", F.lit(True)), allowMissingColumns=True)
    return currency, transaction.checkpoint(found.withColumn("currency", F.lit(currency).cast("string")))


def _warn_of_values(run: Run, totals: Totals, changed: set[date]) -> None:
    days = [day for day in totals.days_lacking_values() if day in changed]
    if unconverted := [day for day in days if totals.days[day].unconverted]:
        run.warn(
            f"The purchases of {listing(unconverted, 5)} are in different currencies, so their revenue is not summed. "
            "Set currency and rates under [revenue]."
        )
    # An outcome such as a sign-up never has a value, and that is no fault.
    has_values = any(day.valued for day in totals.days.values())
    if has_values and (valueless := [day for day in days if day not in unconverted]):
        run.warn(
            f"Most purchases of {listing(valueless, 5)} have no value, so no revenue figure includes those days' "
            "buyers. Check that the purchase tag or the orders file gives the amount."
        )
