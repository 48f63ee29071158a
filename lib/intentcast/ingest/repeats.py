"""Finds out which stored rows a new delivery brings again."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.sources.cleaning import order_id_of, user_id_of
from intentcast.sources.event_types import ORDER_REFUND


def files_not_repeated(stored: DataFrame, fresh: DataFrame, with_last: bool) -> set[str]:
    """The `file_key`s in `stored` of which `fresh` lacks some day's first event or, `with_last`, its last one.

    Rows are compared within a `source`. Both the order of time and the order of lines count, since an export that
    goes by arrival may keep a late row while it drops others.
    """
    # A correction may change anything about an event, except when it was and whose it is.
    whose = F.coalesce("visitor_id", user_id_of(F.col("user_id")), order_id_of(F.col("order_id")))
    event = F.struct("source", "time", whose.alias("whose"))
    ends = [F.min_by, F.max_by] if with_last else [F.min_by]
    is_comparable = F.col("time").isNotNull() & whose.isNotNull()
    orders = [F.when(is_comparable, by) for by in (F.struct("time", "line"), F.col("line"))]
    edges = (
        stored.groupBy("file_key", "day")
        .agg(F.array(*(end(event, order) for end in ends for order in orders)).alias("edges"))
        .select("file_key", F.explode("edges").alias("edge"))
    )
    # A day with no event to compare has null edges. It proves nothing, and stands in the way of nothing.
    again = fresh.select(event.alias("edge"), F.lit(True).alias("again"))
    files = edges.join(again, "edge", "left").groupBy("file_key").agg(F.count("edge"), F.count("again"))
    return {key for key, sought, found in files.collect() if not found or found < sought}


def with_later_copies(rows: DataFrame, versions: DataFrame) -> DataFrame:
    """Add `comes_again`: whether a later version of the row's file has the same event.

    `versions` gives the `identity` of each `file_key` that is to be compared. Later versions have higher keys.
    """
    version = F.col("file_key").cast("long")
    keyed = rows.join(versions, "file_key", "left").withColumn("same", F.struct("identity", "day", *_same_event()))
    comparable = F.col("identity").isNotNull() & F.col("time").isNotNull()
    latest = keyed.where(comparable).groupBy("same").agg(F.max(version).alias("latest"))
    comes_again = F.coalesce(F.col("latest") > version, F.lit(False))
    return keyed.join(latest, "same", "left").select(*rows.columns, comes_again.alias("comes_again"))


def _same_event() -> list[Column]:
    """An order with an id is the same order though its amount or its status has changed."""
    order_id = order_id_of(F.col("order_id"))
    has_status = F.col("offline") & order_id.isNotNull() & ~F.col("event").eqNullSafe(ORDER_REFUND)
    return [
        *map(F.col, ("time", "page", "item", "event_id")),
        F.coalesce("visitor_id", user_id_of(F.col("user_id"))).alias("whose"),
        order_id.alias("order_id"),
        F.when(~has_status, F.col("event")).alias("event"),
        F.when(order_id.isNull(), F.col("value")).alias("value"),
    ]
