"""Gathers the people whom segments choose from, with their `MEASURES` for each outcome."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import get_args

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.measures import Ranking
from intentcast.config.segments import Segment
from intentcast.identity.links import with_person, with_users_person
from intentcast.identity.owners import person_owners
from intentcast.schemas import WITHOUT_DEVICE
from intentcast.scoring.ranks import with_percentile
from intentcast.spark import end_of, union

_IDENTITY = ("person_id", "linked_user", "cut", "owners", "listed_devices", "seen_on", "traits")


def measured_people(scored: Mapping[str, DataFrame], segments: Collection[Segment]) -> DataFrame:
    """Return who each person is, and `<measure>_<outcome>`, from each outcome's `Scores.people`.

    A percentile is computed only if one of the `segments` asks for it.
    """
    first, *others = (_measured(rows, outcome, segments) for outcome, rows in scored.items())
    for other in others:
        # Someone who has not visited is known only to the outcomes that they have reached.
        further = other.select(*_IDENTITY).join(first, "person_id", "anti")
        everyone = first.unionByName(further, allowMissingColumns=True)
        first = everyone.join(other.drop(*_IDENTITY[1:]), "person_id", "left")
    return first


def _measured(people: DataFrame, outcome: str, segments: Collection[Segment]) -> DataFrame:
    ranked_by = {
        "customer_percentile": F.col("customer_probability"),
        "past_revenue_percentile": revenue_to_rank(F.col("orders"), F.col("past_revenue")),
        "percentile": F.col("probability"),
    }
    asked = {name for one in segments if one.outcome == outcome for name in one.measures.values()}
    percentiles = [name for name in ranked_by if name in asked]
    rows = people.select(*_IDENTITY, *get_args(Ranking), *(ranked_by[name].alias(f"by_{name}") for name in percentiles))
    for name in percentiles:
        rows = with_percentile(rows, f"by_{name}").withColumnRenamed("percentile", f"{name}_{outcome}")
    values = {name: F.col(name) for name in get_args(Ranking)}
    values["basket_value"] = F.when(F.col("seen_on").isNotNull(), F.col("basket_value"))
    columns = (value.alias(f"{name}_{outcome}") for name, value in values.items())
    return rows.select(*_IDENTITY, *columns, *(f"{name}_{outcome}" for name in percentiles))


def revenue_to_rank(orders: Column, revenue: Column) -> Column:
    """Return a buyer's revenue r as r / (1 + r). Percentiles are binned by the logit, which is then log(r)."""
    return F.when(orders > 0, revenue / (1 + revenue))


def with_named(people: DataFrame, ids: DataFrame, links: DataFrame, day: date, zone: str) -> DataFrame:
    """Add the people whom rows of a `visitor_id` and a `user_id` stand for, as linked at the end of `day`.

    A row with both ids stands for two, unless a login has linked them. Those who are new to `people` have no measures.
    """
    apart = union([ids.select(name).dropna() for name in ("visitor_id", "user_id")], fill_missing=True)
    at_night = apart.withColumn("cut", end_of(F.lit(day), zone))
    device = F.coalesce("person_id", "visitor_id")
    named = with_users_person(at_night, links, "user_id", "cut").select(
        device.alias("device"), "cut", F.when(device.isNull(), F.col("user_id")).alias("user_id")
    )
    found = with_person(named, links, "cut", device="device").select(
        F.coalesce("person_id", F.concat(F.lit(WITHOUT_DEVICE), "user_id")).alias("person_id"),
        F.coalesce("linked_user", "user_id").alias("linked_user"),
        F.array_compact("devices").alias("devices"),
        "cut",
    )
    new = found.join(people, "person_id", "anti").dropDuplicates(["person_id"])
    new = new.withColumn("owners", person_owners()).withColumnRenamed("devices", "listed_devices")
    return people.unionByName(new, allowMissingColumns=True)
