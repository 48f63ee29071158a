"""Links devices into people by their logins. Every link has a start time, so that joins are point-in-time correct."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

MOST_DEVICES = 100
"""A user id seen on more devices than this is a placeholder or a test account, and links none."""


def first_logins(events: DataFrame) -> DataFrame:
    """Return the first `time` at which each user was seen on each device on each day."""
    logged_in = F.col("user_id").isNotNull() & F.col("visitor_id").isNotNull()
    return events.where(logged_in).groupBy("day", "visitor_id", "user_id").agg(F.min("time").alias("time"))


def logins_on_site(events: DataFrame) -> DataFrame:
    """Return the `first_logins` that are visits. An order from a file or a server may name a device too."""
    return first_logins(events.where(~F.col("offline")))


def _links(logins: DataFrame) -> DataFrame:
    """Return the links. A device belongs to its first user from `linked_at`, until a second user logs in on it."""
    on_device = Window.partitionBy("visitor_id").orderBy("linked_at", "user_id")
    of_user = Window.partitionBy("user_id").orderBy("linked_at", "visitor_id")
    crowded_at = F.nth_value("linked_at", MOST_DEVICES + 1).over(
        of_user.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    )
    return (
        logins.groupBy("visitor_id", "user_id")
        .agg(F.min("time").alias("linked_at"))
        .withColumns({"nth": F.row_number().over(on_device), "shared_at": F.lead("linked_at").over(on_device)})
        .where(F.col("nth") == 1)
        .select("visitor_id", "user_id", "linked_at", F.least("shared_at", crowded_at).alias("unlinked_at"))
        .where(_before(F.col("linked_at"), F.col("unlinked_at")))
    )


def _before(time: Column, end: Column) -> Column:
    return end.isNull() | (time < end)


def people(logins: DataFrame) -> DataFrame:
    """Return a row per `linked_device` and interval [`since`, `until`), with `user_id`, `person_id` and `devices`."""
    link = F.struct("linked_at", "visitor_id", "unlinked_at")
    users = _links(logins).groupBy("user_id").agg(F.sort_array(F.collect_list(link)).alias("links"))
    changes = F.array_distinct(F.array_compact(F.concat("links.linked_at", "links.unlinked_at")))
    since = F.col("since")
    holding = F.filter("links", lambda one: (one.linked_at <= since) & _before(since, one.unlinked_at))
    stretches = (
        users.withColumn("changes", F.sort_array(changes))
        .select("*", F.posexplode("changes").alias("place", "since"))
        .select(
            "user_id", since, F.get("changes", F.col("place") + 1).alias("until"), holding.visitor_id.alias("devices")
        )
    )
    return stretches.select("*", F.get("devices", 0).alias("person_id"), F.explode("devices").alias("linked_device"))


def with_person(rows: DataFrame, people: DataFrame, at: str, device: str = "visitor_id") -> DataFrame:
    """Add `person_id`, `linked_user` and `devices`, as they stood at the time in column `at`."""
    known = people.withColumnRenamed("user_id", "linked_user")
    then = (F.col("since") <= F.col(at)) & _before(F.col(at), F.col("until"))
    return rows.join(known, (F.col(device) == F.col("linked_device")) & then, "left").select(
        *rows.columns,
        F.coalesce("person_id", device).alias("person_id"),
        "linked_user",
        F.coalesce("devices", F.array(device)).alias("devices"),
    )


def with_users_person(rows: DataFrame, people: DataFrame, user: str, at: str) -> DataFrame:
    """Add the `person_id` and `devices` that the user in column `user` had at the time in column `at`, or nulls."""
    known = people.where(F.col("linked_device") == F.col("person_id")).withColumnRenamed("user_id", "known_user")
    then = (F.col("since") <= F.col(at)) & _before(F.col(at), F.col("until"))
    return rows.join(known, (F.col(user) == F.col("known_user")) & then, "left").select(
        *rows.columns, "person_id", "devices"
    )
