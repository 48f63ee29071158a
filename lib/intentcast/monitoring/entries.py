"""Counts each person once, from the night that they first entered a segment, and finds what they bought after it."""

from collections.abc import Collection
from datetime import date

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from intentcast.audiences.arms import CONTROL, TARGET
from intentcast.monitoring.lift import Arm, Lift

ALL_TARGETED, ALL_SEGMENTS = "all campaigns", "all segments"
_ENTRY = ("outcome", "segment", "person_id", "day")


def first_entries(members: DataFrame, earlier: DataFrame, suppressed: Collection[str]) -> DataFrame:
    """Rows of `ENTRIES`, from a row for each person, segment and night, with their `arm` and `owners`.

    Someone is not new if any of their devices has entered before, under whatever `person_id`.
    """
    campaigns = F.when(~F.col("segment").isin(*suppressed), ALL_TARGETED)
    pooled = members.withColumn(
        "segment", F.explode(F.array_compact(F.array("segment", campaigns, F.lit(ALL_SEGMENTS))))
    )
    rows = pooled.withColumn("is_new", F.lit(True)).unionByName(earlier.withColumn("is_new", F.lit(False)))
    first = F.min("day").over(Window.partitionBy("outcome", "segment", "owner"))
    return (
        rows.withColumn("owner", F.explode("owners"))
        .withColumn("first", first)
        .where("is_new")
        .groupBy(*_ENTRY, "arm", "owners")
        .agg(F.min("first").alias("first"))
        .where(F.col("first") == F.col("day"))
    )


def with_spending(entries: DataFrame, purchases: DataFrame, days: int) -> DataFrame:
    """Add the first `bought_on` and the `revenue`, over so many days after entering. An order counts once."""
    after = F.datediff("bought_on", "day").between(1, days)
    # Two devices that entered as strangers may turn out to be one person, whose order is then the earlier entry's.
    entry = F.struct("day", "person_id")
    orders = (
        entries.select(*_ENTRY, F.explode("owners").alias("owner"))
        .join(purchases, "owner", "inner")
        .where(after)
        .groupBy("outcome", "segment", "purchase")
        .agg(F.min(entry).alias("entry"), *(F.max(name).alias(name) for name in ("order", "bought_on", "value")))
        .groupBy("outcome", "segment", "entry.person_id", "entry.day", "order")
        .agg(F.min("bought_on").alias("bought_on"), F.max("value").alias("value"))
    )
    spent = orders.groupBy(*_ENTRY).agg(F.min("bought_on").alias("bought_on"), F.sum("value").alias("revenue"))
    return entries.join(spent, list(_ENTRY), "left")


def lifts(spending: DataFrame, until: date) -> dict[str, Lift]:
    """By segment, for one outcome."""
    revenue = F.coalesce("revenue", F.lit(0.0))
    totals = spending.groupBy("segment", "arm").agg(
        F.count("*").alias("people"),
        F.count("bought_on").alias("buyers"),
        F.sum(revenue).alias("revenue"),
        F.sum(revenue * revenue).alias("squares"),
        F.min("day").alias("since"),
    )
    rows = totals.collect()
    arms = {(row.segment, row.arm): Arm(row.people, row.buyers, row.revenue, row.squares) for row in rows}
    return {
        name: Lift(
            arms.get((name, TARGET), Arm()),
            arms.get((name, CONTROL), Arm()),
            (until - min(row.since for row in rows if row.segment == name)).days,
        )
        for name in {row.segment for row in rows}
    }
