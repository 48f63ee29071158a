"""Which days can be labelled, and the labels of scores that have been published."""

from collections.abc import Collection
from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.schemas import RECEIPT_DELAY, Target


def labelled_days(logged: Collection[date], spec: FeatureSpec, target: Target = Target.VISITOR) -> list[date]:
    """The days whose whole horizon is in the logs. On any other, not buying cannot be told from not knowing."""
    offsets = [timedelta(days=ahead) for ahead in range(1, spec.horizon_of(target) + 1)]
    known = set(logged)
    return [day for day in sorted(known) if all(day + offset in known for offset in offsets)]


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
        .where(bought_at.isNull() | (bought_at > F.col("cut") + F.lit(RECEIPT_DELAY)))
        .select(
            *cuts.columns,
            bought_at.isNotNull().alias("label"),
            F.date_add("day", spec.horizon_days).alias("label_known_on"),
        )
    )
