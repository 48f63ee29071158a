"""Counts each person once, from the night that they first entered a segment, and finds what they bought after it."""

from collections.abc import Collection, Mapping
from datetime import date

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from intentcast.campaigns.lift import Arm, Lift
from intentcast.segments.arms import CONTROL, TARGET

ALL_TARGETED, ALL_SEGMENTS = "all campaigns", "all segments"
_ENTRY = ("outcome", "segment", "person_id", "day")

Totals = dict[str, dict[str, Arm]]
"""The totals by segment and then by arm."""


def first_entries(members: DataFrame, earlier: DataFrame, suppressed: Collection[str]) -> DataFrame:
    """Return rows of `ENTRIES`, from one row per person, segment and night, with their `arm` and `owners`.

    A person is not new if any of their devices has entered before, under any `person_id`.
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


def with_spending(entries: DataFrame, purchases: DataFrame, refunds: DataFrame, days: int) -> DataFrame:
    """Add to `entries` the first `bought_on`, the net `revenue` and `unvalued`, over `days` days after entry.

    `purchases` and `refunds` come from `by_owner`, and the purchases have `unvalued`. A refund counts if its purchase
    does. One that names no purchase lowers what its customer has spent since entry, but not below zero.
    """
    is_refund, purchase_id = F.col("is_refund"), F.col("purchase_id")
    both = purchases.withColumn("is_refund", F.lit(False)).unionByName(
        refunds.withColumns({"is_refund": F.lit(True), "unvalued": F.lit(False)})
    )
    # Two devices that entered separately may later be linked. Their order is then attributed to the earlier entry.
    rows = (
        entries.select(*_ENTRY, F.explode("owners").alias("owner"))
        .join(both, "owner", "inner")
        .where(F.datediff("bought_on", "day").between(1, days))
        .groupBy("outcome", "segment", *(name for name in both.columns if name != "owner"))
        .agg(F.min(F.struct("day", "person_id")).alias("entry"))
        .select("*", "entry.*")
    )
    person = Window.partitionBy(*_ENTRY)
    bought = F.collect_set(F.when(~is_refund, purchase_id)).over(person)
    first_bought_at = F.min(F.when(~is_refund, F.col("bought_at"))).over(person)
    counts = F.coalesce(F.array_contains(bought, purchase_id), F.col("bought_at") >= first_bought_at)
    spent = (
        rows.withColumn("counts", counts)
        .where("counts")
        .groupBy(*_ENTRY)
        .agg(
            F.min("bought_on").alias("bought_on"),
            F.greatest(F.sum(F.when(is_refund, -1).otherwise(1) * F.col("value")), F.lit(0.0)).alias("revenue"),
            F.max("unvalued").alias("unvalued"),
        )
    )
    return entries.join(spent, list(_ENTRY), "left")


def totals(spending: DataFrame) -> dict[date, Totals]:
    """Return the totals for each night of entry, from the result of `with_spending` for one outcome."""
    revenue = F.coalesce("revenue", F.lit(0.0))
    sums = spending.groupBy("day", "segment", "arm").agg(
        F.count("*"), F.count("bought_on"), F.sum(revenue), F.sum(revenue * revenue), F.count_if("unvalued")
    )
    found: dict[date, Totals] = {}
    for night, segment, arm, *figures in sums.collect():
        found.setdefault(night, {}).setdefault(segment, {})[arm] = Arm(*figures)
    return found


def lifts(by_night: Mapping[date, Totals], until: date) -> dict[str, Lift]:
    """Return each segment's lift, pooled over all nights of entry. `Lift.days` counts up to `until`."""

    def pooled(segment: str) -> Lift:
        nights = {night: one[segment] for night, one in sorted(by_night.items()) if segment in one}
        target, control = (
            Arm._make(map(sum, zip(*(arms.get(arm, Arm()) for arms in nights.values()), strict=True)))
            for arm in (TARGET, CONTROL)
        )
        return Lift(target, control, (until - min(nights)).days)

    return {segment: pooled(segment) for segment in set().union(*by_night.values())}
