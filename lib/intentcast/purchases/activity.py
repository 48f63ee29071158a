"""Joins events and purchases into the one stream that sessions and features read."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.sources.event_types import ORDER, is_from_orders_file


def activity(events: DataFrame, purchases: DataFrame) -> DataFrame:
    """Return the columns of `events` and `is_purchase`, which is true for exactly one row of each purchase.

    A logged purchase already has its event, so its extra row has a null `event` and only marks the time. A purchase
    that only the orders file has becomes an `order` event. That file's other rows are left out.
    """
    marks = purchases.select(
        *("visitor_id", "user_id", "given_session", "page", "day"),
        F.coalesce("logged_at", "time").alias("time"),
        F.when(F.col("logged_at").isNull(), ORDER).alias("event"),
        F.lit(True).alias("offline"),
        F.lit(True).alias("is_purchase"),
    )
    logged = events.where(~is_from_orders_file()).withColumn("is_purchase", F.lit(False))
    return logged.unionByName(marks, allowMissingColumns=True)
