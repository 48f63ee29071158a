"""Finds the refunds and cancellations, and the purchases that they belong to."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.sources.event_types import ORDER_CANCELLED, is_from_orders_file, is_purchase, is_refund
from intentcast.sources.owner import event_owner

_ROUNDING = 1e-6


def gives_money_back(mapping: EventMapping) -> Column:
    """Return whether a row is a refund, or an order with a refunded amount."""
    return F.coalesce(_is_credit(mapping) | (F.col("refunded") > 0), F.lit(False))


def _is_credit(mapping: EventMapping) -> Column:
    """Return whether the row itself is a refund, as opposed to an order with a refunded amount."""
    return is_refund(mapping) | F.coalesce(is_purchase(mapping) & (F.col("value") < 0), F.lit(False))


def find_refunds(rows: DataFrame, purchases: DataFrame, mapping: EventMapping, with_unmatched: bool) -> DataFrame:
    """Return the columns of `REFUNDS` except `currency`, with `day`, from events that have an exchange `rate`.

    A refund that matches no known order is attributed to its customer if `with_unmatched`, and is otherwise left out.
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
    """Add the earlier `purchase` with the same order id. If several buyers share the id, prefer the same buyer's."""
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
    """Return each increase in a purchase's refunded total, which is the maximum over the sources that report it."""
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
    # An order without a value still gets exactly one refund row.
    return rises.where((F.col("value") > _ROUNDING) | (F.col("value").isNull() & (F.col("nth") == 1))).drop("nth")


def _of_customers(claims: DataFrame) -> DataFrame:
    """Deduplicate the refunds that match no purchase, by buyer, order id (or else time), item and amount."""
    note = F.coalesce("order_id", F.unix_micros("time").cast("string"))
    first = F.min(F.struct("time", "day", "order_id", "visitor_id", "user_id")).alias("first")
    return (
        claims.groupBy("buyer", note, "item", "credit")
        .agg(first)
        .select("first.*", F.round("credit", 6).alias("value"))
    )
