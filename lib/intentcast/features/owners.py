"""Whose an event is. A person owns their devices' events, and the orders known only by their user id."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.logs.kinds import is_purchase
from intentcast.logs.owner import user_owner
from intentcast.schemas import Meaning
from intentcast.sessions.people import with_person
from intentcast.spark import end_of


def person_owners() -> Column:
    """For rows that `with_person` has been through."""
    return F.array_compact(F.array_append("devices", user_owner(F.col("linked_user"))))


def with_owners(rows: DataFrame, people: DataFrame, zone: str) -> DataFrame:
    """Add `cut`, `linked_user` and `owners` to rows of a `person_id` at the end of a `day`."""
    # A person's id is one of their devices.
    cuts = rows.withColumnRenamed("person_id", "named").withColumn("cut", end_of(F.col("day"), zone))
    return (
        with_person(cuts, people, "cut", device="named")
        .withColumns({"person_id": F.col("named"), "owners": person_owners()})
        .select(*rows.columns, "cut", "linked_user", "owners")
    )


def purchases(events: DataFrame, people: DataFrame, meaning: Meaning) -> DataFrame:
    """A row for each `owner` of each `purchase`: its device, and its user on whatever device.

    `order` is the same for a purchase that was logged again, as when the receipt is reloaded.
    """
    bought = events.where(is_purchase(meaning)).select("visitor_id", "user_id", "time", "day", "order_id", "value")
    owners = F.array("visitor_id", user_owner(F.coalesce("user_id", "linked_user")))
    purchase = F.concat_ws(" ", F.unix_micros("time"), "visitor_id", "user_id", "order_id")
    return with_person(bought, people, "time").select(
        F.explode(F.array_compact(owners)).alias("owner"),
        F.col("time").alias("bought_at"),
        F.col("day").alias("bought_on"),
        purchase.alias("purchase"),
        F.coalesce("order_id", purchase).alias("order"),
        "value",
    )
