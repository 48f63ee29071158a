"""Adds to a customer's totals the orders that the features count for a device which is not linked to them."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.identity.links import with_person, with_users_person
from intentcast.scoring.ranks import with_percentile
from intentcast.segments.people import revenue_to_rank
from intentcast.spark import end_of


def guest_totals(purchases: DataFrame, refunds: DataFrame, links: DataFrame, day: date, zone: str) -> DataFrame:
    """Return the `orders`, `revenue` and `days` since the last order that each `linked_user` lacks at the end of `day`.

    The rows have both a device and a user. The features count one for its device if its user had no login by its time.
    """
    columns = ("visitor_id", "user_id", "time", "day", "value")
    rows = purchases.select(*columns, F.lit(1).alias("sign")).union(refunds.select(*columns, F.lit(-1)))
    as_guests = with_users_person(rows, links, "user_id", "time").where(F.col("person_id").isNull())
    at_night = as_guests.select(*rows.columns, end_of(F.lit(day), zone).alias("cut"))
    elsewhere = with_person(at_night, links, "cut").where(~F.col("user_id").eqNullSafe(F.col("linked_user")))
    is_purchase = F.col("sign") > 0
    totals = elsewhere.groupBy("user_id").agg(
        F.count_if(is_purchase).alias("orders"),
        F.sum(F.col("sign") * F.col("value")).alias("revenue"),
        F.datediff(F.lit(day), F.max(F.when(is_purchase, F.col("day")))).alias("days"),
    )
    return totals.where(F.col("orders") > 0).withColumnRenamed("user_id", "linked_user")


def with_guest_totals(people: DataFrame, totals: DataFrame, outcome: str) -> DataFrame:
    """Add the `guest_totals` to the people's measures of this outcome."""
    orders, revenue, days = (f"{name}_{outcome}" for name in ("orders", "past_revenue", "days_since_order"))
    has_bought = F.coalesce(F.col(orders) > 0, F.lit(False))
    # A buyer's revenue is null if none of their orders has a value.
    own = F.when(has_bought, F.col(revenue))
    net = F.greatest(F.coalesce(own, F.lit(0.0)) + F.col("revenue"), F.lit(0.0))
    columns = {
        orders: F.coalesce(F.coalesce(orders, F.lit(0)) + F.col("orders"), orders).cast("int"),
        revenue: F.when(F.col("orders").isNull(), F.col(revenue)).when(F.isnull("revenue"), own).otherwise(net),
        days: F.least(days, "days"),
        "is_counted": has_bought,
    }
    added = people.join(totals, "linked_user", "left").withColumns(columns)
    if (percentile := f"past_revenue_percentile_{outcome}") in people.columns:
        # Someone with only guest orders gets a rank, but their device already stands for them among the buyers.
        ranked = added.withColumn("by", revenue_to_rank(F.col(orders), F.col(revenue)))
        added = with_percentile(ranked, "by", counted=F.col("is_counted")).withColumn(percentile, F.col("percentile"))
    return added.select(*people.columns)
