"""Finds the refunds and cancellations, and the purchases that they belong to."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.sources.event_types import ORDER_CANCELLED, is_from_orders_file, is_purchase, is_refund
from intentcast.sources.owner import event_owner

_ROUNDING = 1e-6


def gives_money_back(mapping: EventMapping) -> Column:
    return F.coalesce(_is_credit(mapping) | (F.col("refunded") > 0), F.lit(False))


def _is_credit(mapping: EventMapping) -> Column:
    """Whether the row itself is a refund, and not an order that says how much of it has been refunded."""
    return is_refund(mapping) | F.coalesce(is_purchase(mapping) & (F.col("value") < 0), F.lit(False))


def find_refunds(rows: DataFrame, purchases: DataFrame, mapping: EventMapping, with_unmatched: bool) -> DataFrame:
    """The columns of `REFUNDS` but `currency`, with `day`, from events that have an exchange `rate`.

    A refund that names no known order is its customer's, and is left out unless `with_unmatched` is set.
    """
    is_credit, from_file = _is_credit(mapping), is_from_orders_file()
    is_whole = is_credit & (F.col("value").isNull() | (from_file & (F.col("event") == ORDER_CANCELLED)))
    claims = rows.where(gives_money_back(mapping)).select(
        *("order_id", "visitor_id", "user_id", "time", "day", "item"),
        event_owner().alias("buyer"),
        from_file.alias("from_file"),
        is_whole.alias("is_whole"),
        F.when(is_credit & ~is_whole, F.abs("value") * F.col("rate")).alias("credit"),
        (F.col("refunded") * F.col("rate")).alias("refunded"),
    )
    matched = _with_purchase(claims.distinct(), purchases)
    found = _of_purchases(matched.where(F.col("purchase").isNotNull()))
    if not with_unmatched:
        return found
    unmatched = _of_customers(matched.where(F.col("purchase").isNull() & F.col("credit").isNotNull()))
    return found.unionByName(unmatched, allowMissingColumns=True)


def _with_purchase(claims: DataFrame, purchases: DataFrame) -> DataFrame:
    """Add the earlier `purchase` of the same id. Where strangers share the id, it is the same buyer's."""
    known = purchases.select(
        F.col("order_id").alias("bought_id"),
        F.struct("time", "purchase_id", "visitor_id", "user_id", "value").alias("purchase"),
    )
    purchase = F.col("purchase")
    same_buyer = (purchase["visitor_id"] == F.col("visitor_id")) | (purchase["user_id"] == F.col("user_id"))
    return (
        claims.join(known, (F.col("order_id") == F.col("bought_id")) & (purchase["time"] <= F.col("time")), "left")
        .groupBy(*claims.columns)
        .agg(F.max_by(purchase, F.struct(same_buyer, purchase)).alias("purchase"))
    )


def _of_purchases(claims: DataFrame) -> DataFrame:
    """The log and the orders file may both report a refund, so each row is the rise in the highest running total."""
    purchase, from_file = F.col("purchase"), F.col("from_file")
    in_order = Window.partitionBy(purchase["purchase_id"]).orderBy(
        "time", "from_file", "is_whole", "credit", "refunded", "buyer", "item"
    )
    so_far = in_order.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    claimed = F.greatest(
        *(F.sum(F.when(source, F.col("credit"))).over(so_far) for source in (from_file, ~from_file)),
        F.max("refunded").over(so_far),
        F.max(F.when(F.col("is_whole"), purchase["value"])).over(so_far),
    )
    total = F.col("total")
    rises = claims.withColumn("total", F.when(claimed.isNotNull(), F.least(claimed, purchase["value"]))).select(
        *("order_id", "time", "day"),
        *(purchase[name].alias(name) for name in ("purchase_id", "visitor_id")),
        F.coalesce(purchase["user_id"], "user_id").alias("user_id"),
        F.round(total - F.coalesce(F.lag(total).over(in_order), F.lit(0.0)), 6).alias("value"),
        F.row_number().over(in_order).alias("nth"),
    )
    # An order without a value is still refunded, once.
    return rises.where((F.col("value") > _ROUNDING) | (F.col("value").isNull() & (F.col("nth") == 1))).drop("nth")


def _of_customers(claims: DataFrame) -> DataFrame:
    """A credit note counts once, like an order, however often its id and amount come again."""
    note = F.coalesce("order_id", F.unix_micros("time").cast("string"))
    first = F.min(F.struct("time", "day", "order_id", "visitor_id", "user_id")).alias("first")
    return (
        claims.groupBy("buyer", note, "item", "credit")
        .agg(first)
        .select("first.*", F.round("credit", 6).alias("value"))
    )
