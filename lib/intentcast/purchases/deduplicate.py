"""Deduplicates orders, keeping the first appearance of each. docs/orders.md states the rules.

An order may appear many times: a receipt is reloaded, or the orders file repeats what the site logged. Each
appearance is a copy, and a copy may be several rows, one for each item.
"""

from datetime import timedelta

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.schemas import RECEIPT_DELAY
from intentcast.sources.event_types import is_order, is_page_view, is_purchase
from intentcast.sources.owner import event_owner
from intentcast.sources.pages import is_among_pages

_LINE_ITEM_GAP = timedelta(seconds=10)
"""The longest gap between two rows that are line items of one copy."""


def first_appearances(rows: DataFrame, mapping: EventMapping, gap: timedelta) -> DataFrame:
    """Return the columns of `PURCHASES` except `currency`, with `day`, from events that have an exchange `rate`.

    `unconverted` marks a purchase that has an amount, but in a currency with no known rate.
    """
    copies = _copies(_lines(rows, mapping, gap), gap)
    copy, from_file = F.col("copy"), F.col("from_file")

    def first_with_same(*columns: str, among: Column = copy) -> Column:
        return F.min(among).over(Window.partitionBy("key", *columns))

    # Some shops give one order id to two unrelated buyers. Their orders differ in both buyer and value.
    original = F.least(
        F.when(F.col("visitor_id").isNotNull(), first_with_same("visitor_id")),
        F.when(F.col("user_id").isNotNull(), first_with_same("user_id")),
        first_with_same("amount"),
        F.when(from_file, first_with_same()),
        first_with_same(among=F.when(from_file, copy)),
    )

    def earliest(column: str, having: str | None = None) -> Column:
        return F.min_by(column, F.when(F.col(having or column).isNotNull(), copy)).alias(column)

    place = ("visitor_id", "given_session", "page")
    orders = (
        copies.withColumn("key", F.coalesce("key", copy))
        .repartition("key")
        .withColumn("original", original)
        .groupBy("key", "original")
        .agg(
            F.min(copy).alias("first_copy"),
            F.min_by(F.struct("time", "day", "order_id", *place), copy).alias("first"),
            F.min(F.when(~from_file, F.struct("day", F.isnull("visitor_id"), "time", *place))).alias("logged"),
            earliest("user_id"),
            earliest("amount"),
            earliest("value", having="amount"),
        )
        .where(F.col("first_copy") == F.col("original"))
    )
    # A receipt that is opened on a later day says nothing about where the order was placed.
    first, logged = F.col("first"), F.when(F.col("logged.day") == F.col("first.day"), F.col("logged"))
    return orders.select(
        F.substring(F.sha2(F.concat_ws(" ", "key", "original"), 256), 1, 32).alias("purchase_id"),
        *(first[name].alias(name) for name in ("order_id", "time", "day")),
        *(F.coalesce(logged[name], first[name]).alias(name) for name in place),
        logged["time"].alias("logged_at"),
        "user_id",
        "value",
        (F.col("amount").isNotNull() & F.col("value").isNull()).alias("unconverted"),
    )


def _lines(rows: DataFrame, mapping: EventMapping, gap: timedelta) -> DataFrame:
    """Return the rows that report a purchase, with their `buyer` and the `key` of their order, if any."""
    lines = rows.where(is_purchase(mapping) & F.coalesce(F.col("value") >= 0, F.lit(True))).withColumns(
        {"buyer": event_owner(), "from_file": is_order(), "key": F.col("order_id")}
    )
    if not mapping.outcome_pages:
        return lines

    # Where `*` matches a number, as in /order-received/701/, the page identifies the order.
    numbered = [page for page in mapping.outcome_pages if "*" in page and not any(map(str.isdigit, page))]
    names_its_order = is_among_pages(F.col("page"), numbered) & F.col("page").rlike(r"\d")
    is_receipt = is_page_view(mapping) & F.col("order_id").isNull()
    around = (
        Window.partitionBy("buyer")
        .orderBy(F.unix_seconds("time"))
        .rangeBetween(-int(gap.total_seconds()), int(RECEIPT_DELAY.total_seconds()))
    )
    return lines.withColumns(
        {
            "key": F.coalesce("key", F.when(is_receipt & names_its_order, F.concat_ws(" ", "buyer", "page"))),
            "has_its_event": is_receipt & F.max(~is_receipt).over(around),
        }
    ).where(~F.col("has_its_event"))


def _copies(lines: DataFrame, gap: timedelta) -> DataFrame:
    """Return one row per copy, with its original `amount` and converted `value`. `copy` sorts them by time."""
    same_order = ("buyer", "key", "from_file")
    in_order = Window.partitionBy(*same_order).orderBy("time", "item", "value")
    now, line = F.unix_micros("time"), F.struct("item", "value")
    idle = F.make_dt_interval(secs=((now - F.lag(now).over(in_order)) / 1e6).cast("decimal(18, 6)"))

    # Without an order id, a reload can be recognised only as the same line item again within the session gap.
    reloaded = F.col("key").isNull() & (line == F.lag(line).over(in_order)) & (idle <= F.lit(gap))
    continues = F.coalesce(~F.col("from_file") & ((idle <= F.lit(_LINE_ITEM_GAP)) | reloaded), F.lit(False))
    so_far = in_order.rowsBetween(Window.unboundedPreceding, Window.currentRow)

    copies = (
        lines.withColumn("starts", ~continues)
        .withColumn("nth", F.count_if("starts").over(so_far))
        .groupBy(*same_order, "nth")
        .agg(
            F.min(F.struct("time", "day", "order_id", "visitor_id", "given_session", "page")).alias("first"),
            F.min("user_id").alias("user_id"),
            F.sort_array(F.collect_set(F.when(F.isnotnull("value"), F.struct("item", "value", "rate")))).alias("lines"),
        )
    )

    def total(amounts: Column) -> Column:
        summed = F.aggregate(amounts, F.lit(0.0), lambda so_far, amount: so_far + amount)
        return F.when(F.size("lines") > 0, F.round(summed, 6))

    amount = total(F.col("lines.value"))
    micros = F.lpad(F.unix_micros("first.time").cast("string"), 18, "0")
    return copies.select(
        "first.*",
        *("key", "from_file", "user_id"),
        amount.alias("amount"),
        total(F.transform("lines", lambda one: one["value"] * one["rate"])).alias("value"),
        F.concat_ws(" ", micros, "from_file", "buyer", amount).alias("copy"),
    )
