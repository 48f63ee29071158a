"""The `visitor` target: everyone active in the look-back, at the end of a day."""

from collections.abc import Collection
from datetime import date, timedelta

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.identity.links import with_person
from intentcast.identity.owners import person_owners
from intentcast.purchases.deduplicate import RECEIPT
from intentcast.spark import end_of


def labelled_days(logged: Collection[date], spec: FeatureSpec) -> list[date]:
    """The days whose whole horizon is in the logs. On any other, not buying cannot be told from not knowing."""
    offsets = [timedelta(days=ahead) for ahead in range(1, spec.horizon_days + 1)]
    known = set(logged)
    return [day for day in sorted(known) if all(day + offset in known for offset in offsets)]


def days_seen(events: DataFrame, spec: FeatureSpec) -> DataFrame:
    """Each day that a device was `seen_on`, and the `last_covered` day for which that is its latest visit."""
    seen = F.col("seen_on")
    next_seen = F.lead(seen).over(Window.partitionBy("visitor_id").orderBy(seen))
    return (
        events.where(~F.col("offline"))
        .select("visitor_id", F.col("day").alias("seen_on"))
        .distinct()
        .withColumn("last_covered", F.least(F.date_add(seen, spec.lookback_days - 1), F.date_sub(next_seen, 1)))
    )


def active_devices(seen: DataFrame, people: DataFrame, days: Collection[date], spec: FeatureSpec) -> DataFrame:
    """For each of `days`, the rows of `days_seen` that cover it, with their person."""
    day = F.col("day")
    first, last = F.greatest("seen_on", F.lit(min(days))), F.least("last_covered", F.lit(max(days)))
    devices = seen.where(first <= last).withColumn("day", F.explode(F.sequence(first, last))).where(day.isin(*days))
    cuts = devices.withColumns({"cut": end_of(day, spec.zone), "active": F.col("seen_on") == day})
    return with_person(cuts, people, "cut")


def visitor_cuts(devices: DataFrame) -> DataFrame:
    """One cut for each person and day among `active_devices`."""
    return (
        devices.withColumn("owners", person_owners())
        .groupBy("person_id", "day", "cut", "linked_user", "owners")
        .agg(
            F.max("active").alias("active"),
            F.max("seen_on").alias("seen_on"),
            F.collect_list("visitor_id").alias("listed_devices"),
        )
    )


def with_labels(cuts: DataFrame, purchases: DataFrame, spec: FeatureSpec) -> DataFrame:
    """Label cuts on `labelled_days`, and drop those that fall between a receipt page and its purchase."""
    cut_days = F.sequence(F.date_sub("bought_on", spec.horizon_days), F.date_sub("bought_on", 1))
    ahead = purchases.select("owner", "bought_at", F.explode(cut_days).alias("day"))
    next_purchase = (
        cuts.select("person_id", "day", F.explode("owners").alias("owner"))
        .join(ahead, ["owner", "day"], "inner")
        .groupBy("person_id", "day")
        .agg(F.min("bought_at").alias("bought_at"))
    )
    bought_at = F.col("bought_at")
    return (
        cuts.join(next_purchase, ["person_id", "day"], "left")
        .where(bought_at.isNull() | (bought_at > F.col("cut") + F.lit(RECEIPT)))
        .select(
            *cuts.columns,
            bought_at.isNotNull().alias("label"),
            F.date_add("day", spec.horizon_days).alias("label_known_on"),
        )
    )
