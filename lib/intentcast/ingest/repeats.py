"""Finds the stored rows that a new delivery repeats."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.sources.cleaning import order_id_of, user_id_of
from intentcast.sources.event_types import ORDER_REFUND


def files_not_repeated(stored: DataFrame, fresh: DataFrame, with_last: bool) -> set[str]:
    """Return the `file_key`s in `stored` for which `fresh` lacks a day's first event or, if `with_last`, its last.

    Rows are compared within a `source`. First and last are taken both by time and by line number, because an export
    that is cut by arrival time may keep a late row while it drops others.
    """
    # A correction may change anything about an event except its time and its owner.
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
    # A day with no comparable event has null edges, which count neither for nor against its file.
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
    """Return the columns that identify an event. An order with an id is identified without its amount or status."""
    order_id = order_id_of(F.col("order_id"))
    has_status = F.col("offline") & order_id.isNotNull() & ~F.col("event").eqNullSafe(ORDER_REFUND)
    return [
        *map(F.col, ("time", "page", "item", "event_id")),
        F.coalesce("visitor_id", user_id_of(F.col("user_id"))).alias("whose"),
        order_id.alias("order_id"),
        F.when(~has_status, F.col("event")).alias("event"),
        F.when(order_id.isNull(), F.col("value")).alias("value"),
    ]
