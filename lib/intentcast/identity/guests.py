"""Links a guest's device to a customer, through an order that is both in the logs and in the orders file."""

from datetime import timedelta

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.sources.event_types import is_order

# An order that has only a date is timed at the day's end, and the two systems' time zones may differ.
_MOST_APART = timedelta(days=2)


def guest_links(copies: DataFrame, logins: DataFrame) -> DataFrame:
    """Return `visitor_id` and `user_id`: the device on which each customer's order was placed, if the logs show it.

    `copies` are the events that have an `order_id`. Logs may give one id to several unrelated buyers, so an order gets
    only its best match: the customer's own copy, or else one of the same value, or else the nearest in time.
    """
    orders = (
        copies.where(is_order() & F.col("user_id").isNotNull())
        .groupBy("order_id", F.col("user_id").alias("customer"))
        .agg(F.min("time").alias("ordered_at"), F.array_append(F.collect_set("value"), F.sum("value")).alias("amounts"))
    )
    users = logins.dropna().groupBy("visitor_id").agg(F.collect_set("user_id").alias("users"))
    logged = copies.where(~is_order()).join(users, "visitor_id", "left")

    def holds(condition: Column) -> Column:
        return F.coalesce(condition, F.lit(False))

    is_own = holds((F.col("user_id") == F.col("customer")) | F.array_contains("users", F.col("customer")))
    same_value = holds(F.exists("amounts", lambda amount: F.abs(amount - F.col("value")) < 0.005))
    apart = F.abs(F.unix_seconds("time") - F.unix_seconds("ordered_at"))
    # Tax and shipping can make the values differ, so a close time also matches, but only on a device without logins.
    is_near = F.col("users").isNull() & (apart <= _MOST_APART.total_seconds())
    is_guests = F.col("user_id").isNull() & F.col("visitor_id").isNotNull() & (same_value | is_near)
    best_first = Window.partitionBy("order_id", "customer").orderBy(
        ~is_own, ~same_value, apart.asc_nulls_last(), "visitor_id"
    )
    return (
        orders.join(logged, "order_id", "inner")
        .where(is_own | is_guests)
        .withColumn("nth", F.row_number().over(best_first))
        .where((F.col("nth") == 1) & F.col("visitor_id").isNotNull())
        .select("visitor_id", F.col("customer").alias("user_id"))
    )


def sole_orders(copies: DataFrame, is_theirs: Column) -> set[str]:
    """Return the order ids that are on a row where `is_theirs` is true, and on no other person's row."""
    is_anothers = ~is_theirs & F.coalesce("visitor_id", "user_id").isNotNull()
    orders = copies.groupBy("order_id").agg((F.max(is_theirs) & ~F.max(is_anothers)).alias("sole"))
    return {row.order_id for row in orders.where("sole").collect()}
