"""Finds the customers who are in control under any of their ids, whether or not they are in a segment tonight."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.segments import Segments
from intentcast.segments.arms import CONTROL, arm, split_of
from intentcast.segments.guests import with_arm_id
from intentcast.sources.owner import user_without_device


def users_in_control(links: DataFrame, guests: DataFrame | None, listed: DataFrame, settings: Segments) -> DataFrame:
    """Return each `user_id` that is in control as a person, on one of the `guest_devices`, or as `user:<id>`.

    A device always has an arm. `user:<id>` has one only if it is in `listed`, the rows of `segments` that still count
    for lift. Holding back customers whom no segment has named would shrink the lists and protect no measurement.
    """
    linked = links.where(F.col("until").isNull())
    unlinked = (
        listed.where(F.col("visitor_id").isNull())
        .select(user_without_device(F.col("person_id")).alias("user_id"), "person_id", "arm", "split")
        .distinct()
        .join(linked, "user_id", "anti")
    )
    was_held = (F.col("arm") == CONTROL) & (F.col("split") == split_of(settings))
    held = linked.where(_is_control("person_id", settings)).select("user_id")
    held = held.union(with_arm_id(unlinked, guests).where(was_held | _is_control("arm_id", settings)).select("user_id"))
    if guests is not None:
        held = held.union(guests.where(_is_control("guest_device", settings)).select("user_id"))
    return held.distinct()


def with_held_back(members: DataFrame, held: DataFrame, guests: DataFrame | None, settings: Segments) -> DataFrame:
    """Add `held_back` to rows of `segments` that have a `user_id`. `held` has the `users_in_control`."""
    # The arm is also computed from the current settings, since the salt or the control share may have changed.
    held_back, rows = (F.col("arm") == CONTROL) | _is_control("arm_id", settings), with_arm_id(members, guests)
    if guests is not None:
        devices = guests.select(F.col("guest_device").alias("person_id"), F.col("user_id").alias("guest"))
        rows = (
            rows.join(devices, "person_id", "left")
            .withColumn("customer", F.coalesce("user_id", "guest"))
            .join(held.select(F.col("user_id").alias("customer"), F.lit(True).alias("held")), "customer", "left")
        )
        held_back |= F.col("held").isNotNull()
    return rows.select(*members.columns, held_back.alias("held_back"))


def _is_control(column: str, settings: Segments) -> Column:
    return arm(F.col(column), settings) == CONTROL
