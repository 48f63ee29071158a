"""Joins rows to people by owner key. A person owns their devices' events, and orders that have only their user id."""

from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.identity.links import with_person, with_users_person
from intentcast.sources.owner import WITHOUT_DEVICE, user_owner
from intentcast.spark import end_of


def person_owners() -> Column:
    """Return the array of a person's owner keys, from the columns that `with_person` adds."""
    return F.array_compact(F.array_append("devices", user_owner(F.col("linked_user"))))


def with_owners(rows: DataFrame, people: DataFrame, zone: str) -> DataFrame:
    """Add `cut`, `linked_user` and `owners` to rows of a `person_id` at the end of a `day`."""
    # A person's id is one of their devices, unless they have none.
    named = F.col("named")
    without_device = F.when(named.startswith(WITHOUT_DEVICE), F.substr(named, F.lit(len(WITHOUT_DEVICE) + 1)))
    cuts = rows.withColumnRenamed("person_id", "named").withColumn("cut", end_of(F.col("day"), zone))
    return (
        with_person(cuts, people, "cut", device="named")
        .withColumns({"person_id": named, "linked_user": F.coalesce("linked_user", without_device)})
        .select(*rows.columns, "cut", "linked_user", person_owners().alias("owners"))
    )


def by_owner(orders: DataFrame, people: DataFrame) -> DataFrame:
    """Return `purchases` or `refunds` with one row per `owner`, and `time` and `day` as `bought_at` and `bought_on`.

    The owners are the order's device, its buyer's user id, and every device linked to that user by the order's time.
    """
    buyers = with_person(orders, people, "time").withColumn("buyer", F.coalesce("user_id", "linked_user"))
    linked = with_users_person(buyers.drop("person_id", "linked_user", "devices"), people, "buyer", "time")
    owners = F.concat(F.array("visitor_id", user_owner(F.col("buyer"))), F.coalesce("devices", F.array()))
    return linked.select(
        F.explode(F.array_distinct(F.array_compact(owners))).alias("owner"),
        F.col("time").alias("bought_at"),
        F.col("day").alias("bought_on"),
        *("purchase_id", "order_id", "value"),
    )


def buyers(purchases: DataFrame, people: DataFrame, day: date, zone: str) -> DataFrame:
    """Return the people, as linked at the end of `day`, who made these purchases, whether or not they have visited."""
    at_night = purchases.select("visitor_id", "user_id", end_of(F.lit(day), zone).alias("cut"))
    device = F.coalesce("person_id", "visitor_id")
    named = with_users_person(at_night, people, "user_id", "cut").select(
        device.alias("device"), "cut", F.when(device.isNull(), F.col("user_id")).alias("user_id")
    )
    found = with_person(named, people, "cut", device="device").select(
        F.coalesce("person_id", F.concat(F.lit(WITHOUT_DEVICE), "user_id")).alias("person_id"),
        F.coalesce("linked_user", "user_id").alias("linked_user"),
        "devices",
        "cut",
    )
    owners = F.array_distinct(F.array_append(person_owners(), F.col("person_id")))
    return found.distinct().select(
        "person_id", "linked_user", "cut", owners.alias("owners"), F.col("devices").alias("listed_devices")
    )
