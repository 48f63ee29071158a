"""Keeps `purchases` and `refunds` up to date with `events`.

An order's first copy may arrive at any time, and makes a repeat of what was a purchase on any later day. So the few
events that mention an order are kept in a table of their own, all of them are resolved together, and only the days
whose result differs are written. That is also what a rebuild does, so the two cannot disagree.
"""

import operator
from collections.abc import Collection
from datetime import date
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.errors import listing
from intentcast.purchases.currency import exchange_rate, first_rates
from intentcast.purchases.deduplicate import first_appearances
from intentcast.purchases.refunds import find_refunds, gives_money_back
from intentcast.purchases.totals import TOTALS, DayTotals, Totals, count_by_day
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sources.event_types import is_purchase
from intentcast.sources.formats import event_mappings
from intentcast.spark import day_of
from intentcast.storage.declaration import Origin
from intentcast.storage.tables import EVENTS, ORDER_EVENTS, PURCHASES, REFUNDS, TABLES
from intentcast.storage.transaction import Transaction


def purchase_totals(run: Run) -> Totals:
    return run.warehouse.record(_record(run), Totals)


def _record(run: Run) -> str:
    return f"{run.named(TOTALS)}.json"


def refresh_purchases(run: Run, transaction: Transaction, days: Collection[date]) -> None:
    """Stage what is stale in `_order_events`, and in every outcome's `purchases` and `refunds`, for these days."""
    in_use = {table.of_outcome(outcome).name for table in TABLES for outcome in ("", *run.site.outcomes)}
    for table in run.warehouse.tables(Origin.EVENTS):
        if table.name not in in_use:
            # Its outcome has left the settings, so nothing would keep it up to date, not even `forget`.
            transaction.drop(table, run.warehouse.days(table))

    with transaction.rebuilding(ORDER_EVENTS, run.site, days) as stale:
        if stale:
            kinds = (is_purchase(one) | gives_money_back(one) for one in event_mappings(run.site).values())
            mentions = transaction.read(run.spark, EVENTS, stale).where(reduce(operator.or_, kinds))
            transaction.write(ORDER_EVENTS, stale, mentions.hint("rebalance", "day"))

    for one in run.outcomes.values():
        with (
            transaction.rebuilding(one.own(PURCHASES), run.site, days) as stale_purchases,
            transaction.rebuilding(one.own(REFUNDS), run.site, days) as stale_refunds,
        ):
            if stale_purchases or stale_refunds:
                _stage_outcome(one, transaction, set(days))


def carry_over_orders(run: Run, transaction: Transaction, kept_from: date, visitors: DataFrame) -> None:
    """Keep the orders from before `kept_from` whose repeat or refund could pass for a new purchase.

    Those are the orders that a kept day mentions, and the orders of `visitors`, who still come.
    """
    for one in run.outcomes.values():
        totals = purchase_totals(one)
        totals.days = {day: counted for day, counted in totals.days.items() if day >= kept_from}
        transaction.put(_record(one), totals)

    rows, is_old = run.read(ORDER_EVENTS), F.col("day") < kept_from
    mentioned = rows.where(~is_old).unionByName(rows.join(visitors, "visitor_id", "semi"))
    remembered = rows.where(is_old).join(mentioned, "order_id", "semi")
    transaction.write(ORDER_EVENTS, [UNDATED], remembered.withColumn("day", F.lit(UNDATED)))


def _stage_outcome(run: Run, transaction: Transaction, days: set[date]) -> None:
    """Resolve all orders again, and write only the days whose checksum differs, so that no others go stale."""
    rows = transaction.read(run.spark, ORDER_EVENTS, days | {UNDATED})
    now, resolved = _resolved(run, transaction, rows.withColumn("day", day_of(F.col("time"), run.spec.zone)))
    before, counted = purchase_totals(run), count_by_day(resolved) if resolved else {}
    now.days = {day: counted.get(day, DayTotals()) for day in days}
    changed = {day for day in days if before.days.get(day) != now.days[day]}

    for table, is_refund in ((run.own(PURCHASES), False), (run.own(REFUNDS), True)):
        # A rebuild has dropped the stored days, though their totals may be the same.
        if written := changed | {day for day in days if not transaction.has(table, day)}:
            if resolved and any(now.days[day].refunds if is_refund else now.days[day].purchases for day in written):
                own = resolved.where((F.col("is_refund") == is_refund) & F.col("day").isin(*written))
                transaction.write(table, written, own.hint("rebalance", "day"))
            else:
                transaction.write_empty(table, written)
    transaction.put(_record(run), now)
    _warn_of_values(run, now, changed)


def _resolved(run: Run, transaction: Transaction, rows: DataFrame) -> tuple[Totals, DataFrame | None]:
    """The site's currency and rates, and the purchases and refunds together, unless there are none."""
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
        return Totals(currency=currency), None

    rows = rows.withColumn("rate", rate)
    goes_by_dollars = in_dollars and set(currencies) - {currency}
    totals = Totals(currency=currency, first_rates=first_rates(rows) if goes_by_dollars else {})
    found = first_appearances(rows, mapping, run.spec.gap).withColumn("is_refund", F.lit(False))
    if refunds:
        found = transaction.checkpoint(found)
        # A refund that names no order cannot be told to be about a further outcome.
        returned = find_refunds(rows, found, mapping, with_unmatched=not run.outcome)
        found = found.unionByName(returned.withColumn("is_refund", F.lit(True)), allowMissingColumns=True)
    return totals, transaction.checkpoint(found.withColumn("currency", F.lit(currency).cast("string")))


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
