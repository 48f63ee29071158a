"""Ties customers to the devices that they have used without logging in, so that they do not get a second arm.

Only a login joins a device and a user into one person. An order or a row of ids that has both leaves them two.
"""

from collections.abc import Collection
from datetime import date

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.site import Site
from intentcast.identity.links import MOST_DEVICES
from intentcast.run import Run
from intentcast.sources.owner import user_without_device
from intentcast.spark import union
from intentcast.storage.declaration import Table
from intentcast.storage.tables import PURCHASES


def has_guest_orders(site: Site) -> bool:
    """Return whether an order can have its customer from the orders file and its device from the logs."""
    return bool(site.orders and (site.logs.path or site.logs.table))


def orders_up_to(run: Run, table: Table, day: date) -> DataFrame:
    """Return the rows of `purchases` or `refunds` that have both a device and a user, from all days up to `day`."""
    rows = run.read(table, [one for one in run.warehouse.days_with_rows(table) if one <= day])
    return rows.dropna(subset=["visitor_id", "user_id"])


def read_guests(run: Run, links: DataFrame, day: date, id_tables: Collection[DataFrame]) -> DataFrame | None:
    """Return the `guest_devices` as of `day`, or None if the site can have none."""
    pairs = [ids.dropna().withColumn("time", F.lit(None).cast("timestamp")) for ids in id_tables]
    if has_guest_orders(run.site):
        pairs += [
            orders_up_to(run, one.own(PURCHASES), day).select("user_id", "visitor_id", "time")
            for one in run.outcomes.values()
        ]
    return guest_devices(union(pairs), links) if pairs else None


def guest_devices(pairs: DataFrame, links: DataFrame) -> DataFrame:
    """Return each `guest_device` with its `user_id`, from rows of a `visitor_id`, a `user_id` and any `time`.

    A guest device has had no login and only one customer. `first_device` is that customer's earliest.
    """
    linked = links.select(F.col("linked_device").alias("visitor_id"), "user_id", F.lit(True).alias("is_linked"))
    of_user = Window.partitionBy("user_id")
    used = (
        pairs.unionByName(linked, allowMissingColumns=True)
        .groupBy("visitor_id", "user_id")
        .agg(F.min("time").alias("time"), F.max("is_linked").alias("is_linked"))
        .withColumn("users", F.count("*").over(Window.partitionBy("visitor_id")))
        .withColumn("devices", F.count("*").over(of_user))
    )
    guests = used.where(F.col("is_linked").isNull() & (F.col("users") == 1) & (F.col("devices") <= MOST_DEVICES))
    first = F.min_by("visitor_id", F.struct(F.isnull("time"), "time", "visitor_id")).over(of_user)
    return guests.select(F.col("visitor_id").alias("guest_device"), "user_id", first.alias("first_device"))


def with_arm_id(people: DataFrame, guests: DataFrame | None) -> DataFrame:
    """Add `arm_id`, which decides the arm. It is the `person_id`, or for `user:<id>` any first guest device."""
    if guests is None:
        return people.withColumn("arm_id", F.col("person_id"))
    firsts = guests.select(F.col("user_id").alias("guest"), "first_device").distinct()
    found = people.join(firsts, user_without_device(F.col("person_id")) == F.col("guest"), "left")
    return found.select(*people.columns, F.coalesce("first_device", "person_id").alias("arm_id"))
