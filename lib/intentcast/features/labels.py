"""Which days can be labelled, and the labels of published scores, which equal those of the kernel's examples."""

from collections.abc import Collection
from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.identity.links import logins_on_site
from intentcast.schemas import CHURN_DAYS, RECEIPT_DELAY, Target
from intentcast.sources.owner import event_owner, user_owner

_CUT = ["person_id", "day"]


def labelled_days(logged: Collection[date], spec: FeatureSpec, target: Target = Target.VISITOR) -> list[date]:
    """The days whose whole horizon is in the logs. On any other, not buying cannot be told from not knowing."""
    offsets = [timedelta(days=ahead) for ahead in range(1, spec.horizon_of(target) + 1)]
    known = set(logged)
    return [day for day in sorted(known) if all(day + offset in known for offset in offsets)]


def with_labels(cuts: DataFrame, purchases: DataFrame, spec: FeatureSpec, target: Target = Target.VISITOR) -> DataFrame:
    """Label cuts on `labelled_days`, and drop those that fall between a receipt page and its purchase.

    `cuts` has `person_id`, `day`, `cut` and `owners`, and `purchases` has the rows of `owners.by_owner`.
    """
    horizon, bought_at = spec.horizon_of(target), F.col("bought_at")
    ahead = _ahead(cuts, purchases, "bought_on", horizon)
    next_purchase = ahead.groupBy(*_CUT).agg(F.min("bought_at").alias("bought_at"))
    return (
        cuts.join(next_purchase, _CUT, "left")
        .where(bought_at.isNull() | (bought_at > F.col("cut") + F.lit(RECEIPT_DELAY)))
        .select(*cuts.columns, bought_at.isNotNull().alias("label"), F.date_add("day", horizon).alias("label_known_on"))
    )


def with_revenue(labelled: DataFrame, purchases: DataFrame, refunds: DataFrame, horizon: int) -> DataFrame:
    """Add `revenue`: the horizon's purchases less its refunds, but at least 0, or null if a purchase has no value."""
    is_purchase, value = F.col("is_purchase"), F.col("value")
    orders = purchases.withColumn("is_purchase", F.lit(True)).unionByName(
        refunds.withColumn("is_purchase", F.lit(False))
    )
    # An order comes once for each of its owners, and a person may have several of those.
    ahead = _ahead(labelled.where("label"), orders, "bought_on", horizon).drop("owner").distinct()
    net = F.greatest(F.sum(F.when(is_purchase, value).otherwise(-value)), F.lit(0.0))
    spent = ahead.groupBy(*_CUT).agg(F.when(~F.bool_or(is_purchase & value.isNull()), net).alias("revenue"))
    revenue = F.when(F.col("label"), F.col("revenue")).otherwise(0.0)
    return labelled.join(spent, _CUT, "left").select(*labelled.columns, revenue.alias("revenue"))


def with_returns(cuts: DataFrame, events: DataFrame) -> DataFrame:
    """Add the `label` of the `churn` target: whether the person visited in its horizon, or logged in on any device."""
    visits = events.where(~F.col("offline")).select(event_owner().alias("owner"), F.col("day").alias("seen_on"))
    logins = logins_on_site(events).select(user_owner(F.col("user_id")).alias("owner"), F.col("day").alias("seen_on"))
    ahead = _ahead(cuts, visits.unionByName(logins).distinct(), "seen_on", CHURN_DAYS)
    returned = ahead.select(*_CUT, F.lit(True).alias("label")).distinct()
    return cuts.join(returned, _CUT, "left").select(*cuts.columns, F.col("label").isNotNull().alias("label"))


def _ahead(cuts: DataFrame, owned: DataFrame, on: str, horizon: int) -> DataFrame:
    """Pair each cut's `person_id` and `day` with the rows of its owners whose day `on` lies in its horizon."""
    cut_days = F.sequence(F.date_sub(on, horizon), F.date_sub(on, 1))
    owners = cuts.select(*_CUT, F.explode("owners").alias("owner"))
    return owners.join(owned.withColumn("day", F.explode(cut_days)), ["owner", "day"], "inner")
