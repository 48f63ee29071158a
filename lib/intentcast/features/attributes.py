"""Gives each cut the customer attributes that were valid at its time."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.sources.reading.times import at_latest


def with_attributes(cuts: DataFrame, customers: DataFrame, zone: str) -> DataFrame:
    """Add `attributes`, such as `region=north`. Empty for anyone not logged in by the cut."""
    by_date = Window.partitionBy("user_id").orderBy(F.col("valid_from").asc_nulls_first())
    named = F.array_compact(F.transform(F.map_entries("attributes"), _named))
    rows = customers.withColumn("valid_from", at_latest(F.col("valid_from"), zone)).select(
        "user_id", "valid_from", F.lead("valid_from").over(by_date).alias("valid_until"), named.alias("attributes")
    )
    began = F.col("valid_from").isNull() | (F.col("valid_from") <= F.col("cut"))
    not_ended = F.col("valid_until").isNull() | (F.col("cut") < F.col("valid_until"))
    return cuts.join(rows, (F.col("linked_user") == F.col("user_id")) & began & not_ended, "left").select(
        *cuts.columns, F.coalesce(F.sort_array("attributes"), F.array()).alias("attributes")
    )


def _named(entry: Column) -> Column:
    return F.concat(entry.key, F.lit("="), entry.value)
