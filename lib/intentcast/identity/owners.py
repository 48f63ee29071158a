"""Joins rows to people by owner key. A person owns their devices' events, and orders that have only their user id."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.identity.links import with_person, with_users_person
from intentcast.sources.owner import user_owner, user_without_device
from intentcast.spark import end_of


def person_owners() -> Column:
    """Return the array of a person's owner keys, from the columns that `with_person` adds."""
    return F.array_compact(F.array_append("devices", user_owner(F.col("linked_user"))))


def with_owners(rows: DataFrame, people: DataFrame, zone: str) -> DataFrame:
    """Add `cut`, `linked_user` and `owners` to rows of a `person_id` at the end of a `day`."""
    # A person's id is one of their devices, unless they have none.
    named = F.col("named")
    cuts = rows.withColumnRenamed("person_id", "named").withColumn("cut", end_of(F.col("day"), zone))
    return (
        with_person(cuts, people, "cut", device="named")
        .withColumns({"person_id": named, "linked_user": F.coalesce("linked_user", user_without_device(named))})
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
