"""The customer attributes that were valid at a given time."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.sources.reading.times import date_to_day_end


def attribute_lists(customers: DataFrame, zone: str) -> DataFrame:
    """Return `user_id`, the instant `valid_from`, and `attributes` as sorted texts such as `region=north`."""
    named = F.sort_array(F.array_compact(F.transform(F.map_entries("attributes"), _named)))
    return customers.select(
        "user_id", date_to_day_end(F.col("valid_from"), zone).alias("valid_from"), named.alias("attributes")
    )


def with_attributes(cuts: DataFrame, customers: DataFrame, zone: str) -> DataFrame:
    """Add the `attributes` of each row's `linked_user` at its `cut`. They are empty for anyone not logged in."""
    by_date = Window.partitionBy("user_id").orderBy(F.col("valid_from").asc_nulls_first())
    rows = attribute_lists(customers, zone).withColumn("valid_until", F.lead("valid_from").over(by_date))
    began = F.col("valid_from").isNull() | (F.col("valid_from") <= F.col("cut"))
    not_ended = F.col("valid_until").isNull() | (F.col("cut") < F.col("valid_until"))
    return cuts.join(rows, (F.col("linked_user") == F.col("user_id")) & began & not_ended, "left").select(
        *cuts.columns, F.coalesce("attributes", F.array()).alias("attributes")
    )


def _named(entry: Column) -> Column:
    return F.concat(entry.key, F.lit("="), entry.value)
