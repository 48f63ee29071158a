"""Finds what each purchase held. `purchases` has no products, so they come from the events that report it."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.sources.event_types import is_purchase
from intentcast.sources.owner import event_owner

_PRODUCT = ("item", "item_name", "category", "basket")


def purchased_products(purchases: DataFrame, order_events: DataFrame, mapping: EventMapping) -> DataFrame:
    """Return `purchase_id` with the product columns of each event that is a line or a repeat of that purchase."""
    lines = order_events.where(is_purchase(mapping) & F.coalesce(F.col("value") >= 0, F.lit(True)))
    lines = lines.select(_order_key().alias("key"), "order_id", "visitor_id", "user_id", "time", "value", *_PRODUCT)
    whole = F.struct("purchase_id", "visitor_id", "user_id", "time", "value")
    orders = purchases.select(_order_key().alias("key"), whole.alias("purchase"))

    def differs(name: str) -> Column:
        return F.coalesce(F.col(name) != F.col("purchase")[name], F.lit(True))

    # Strangers may share an order id, and a buyer may place several orders without one, so a line gets its best match.
    is_anothers = differs("visitor_id") & differs("user_id")
    best_first = Window.partitionBy(*lines.columns).orderBy(
        is_anothers, is_anothers & differs("value"), F.desc("purchase.time"), "purchase.purchase_id"
    )
    return (
        lines.join(orders, "key", "inner")
        .where(F.col("purchase.time") <= F.col("time"))
        .withColumn("nth", F.row_number().over(best_first))
        .where(F.col("nth") == 1)
        .select("purchase.purchase_id", *_PRODUCT)
    )


def _order_key() -> Column:
    """Return an order's id, or else its day and its buyer. Ids are trimmed, so none begins with a space."""
    return F.coalesce("order_id", F.concat(F.lit(" "), F.col("day").cast("string"), event_owner()))
