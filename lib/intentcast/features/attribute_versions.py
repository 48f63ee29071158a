"""Keeps the deliveries of a customer table without dates as versions, by storing what each one changed."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from intentcast.schemas import UNDATED
from intentcast.spark import end_of


def latest_values(stored: DataFrame) -> DataFrame:
    """The `ATTRIBUTES` columns as they stand after all of these changes."""
    latest = stored.groupBy("user_id", "name").agg(F.max_by("value", "day").alias("value"))
    return latest.where(F.col("value").isNotNull())


def changes(customers: DataFrame, stored: DataFrame) -> DataFrame:
    """The rows of `ATTRIBUTES` that turn what is `stored` into a delivery, which has the `CUSTOMER` columns."""
    delivered = customers.select("user_id", F.explode("attributes").alias("name", "value"))
    before = latest_values(stored).withColumnRenamed("value", "before")
    both = delivered.join(before, ["user_id", "name"], "full")
    return both.where(~F.col("value").eqNullSafe(F.col("before"))).drop("before")


def versions(stored: DataFrame, names: Sequence[str], zone: str) -> DataFrame:
    """The `CUSTOMER` columns with these attributes, once for each day on which one of them changed."""
    so_far = Window.partitionBy("user_id").orderBy("day").rowsBetween(Window.unboundedPreceding, Window.currentRow)
    # The struct tells an attribute that has ended, whose value is null, from one that has not changed.
    changed = {f"c{n}": F.max(F.when(F.col("name") == name, F.struct("value"))) for n, name in enumerate(names)}
    by_day = (
        stored.where(F.col("name").isin(*names))
        .groupBy("user_id", "day")
        .agg(*(change.alias(key) for key, change in changed.items()))
    )
    values = F.array(*(F.last(key, ignorenulls=True).over(so_far)["value"] for key in changed))
    named = F.map_from_arrays(F.array(*map(F.lit, names)), "values")
    return by_day.withColumn("values", values).select(
        "user_id",
        F.when(F.col("day") > UNDATED, end_of(F.col("day"), zone)).alias("valid_from"),
        F.map_filter(named, lambda _, value: value.isNotNull()).alias("attributes"),
    )
