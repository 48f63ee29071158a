"""Brings all rows of each history to one task in a single shuffle, and runs the kernel on them there.

A history is one device by itself, or one person's devices between two changes of their links. A device's rows go to
every history that it belongs to in the period, and each cut is kept only by the history that held at its time.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.attributes import attribute_lists
from intentcast.features.kernel.clock import FOREVER
from intentcast.features.kernel.rows import CONTEXT, ROW, Kind
from intentcast.features.kernel.sampling import DRAWS
from intentcast.features.kernel.stream import Work, run_kernel
from intentcast.sources.owner import event_owner, user_owner
from intentcast.spark import spark_schema, union

_KEYS = ("bucket", "history")


@dataclass(frozen=True)
class KernelInput:
    period: tuple[int, int]
    """The first and the last instant at which there may be a cut, in microseconds."""
    activity: DataFrame
    """The rows of `purchases.activity` for the cuts' look-backs, with a boolean `hidden`."""
    sessions: DataFrame | None = None
    """The rows of `sessions` that are to be cut."""
    purchases: DataFrame | None = None
    """The rows of `owners.by_owner` for the purchases that label the cuts."""
    people: DataFrame | None = None
    """The rows of `links.people`, unless nobody has logged in."""
    customers: DataFrame | None = None
    share: float = 1.0
    """The largest share of people that any day samples. Others' rows are dropped, unless they are linked or bought."""


def through_kernel(
    given: KernelInput, work: Work, output: pa.Schema, spec: FeatureSpec, logs_begin: date, tasks: int | None = None
) -> DataFrame:
    """Return what `work` gives for all histories, with the columns of `output`. Spark chooses `tasks` by default."""
    rows = _in_histories(given)
    if given.people is not None:
        rows = union([rows, *_identity_rows(given, _links(given), spec)], fill_missing=True)
    rows = rows.select(*(F.col(name) if name in rows.columns else F.lit(None).alias(name) for name in ROW.names))
    rows = rows.to(spark_schema(ROW))
    # Spark sorts fastest by a single number. The second, independent hash tells apart any histories that share it.
    shuffled = rows.repartition(tasks, "bucket") if tasks else rows.repartition("bucket")
    kernel = partial(run_kernel, work, output, spec, logs_begin)
    return shuffled.sortWithinPartitions("bucket").mapInArrow(kernel, spark_schema(output))


def _owned_rows(given: KernelInput) -> DataFrame:
    """Return the events, sessions and purchases, each with its `owner`."""
    same = (
        "tie_break",
        "event",
        "category",
        "visitor_id",
        "given_session",
        "offline",
        *CONTEXT,
        "is_purchase",
        "hidden",
    )
    events = {name: F.col(name) for name in same} | {"page": F.coalesce("page", "item"), "owner": event_owner()}
    parts = [_rows(given.activity, Kind.EVENT, "time", "day", events)]
    if given.sessions is not None:
        columns = {name: F.col(name) for name in ("visitor_id", "given_session")}
        columns |= {"owner": F.col("visitor_id"), "name": F.col("session_id"), "until": F.unix_micros("ended_at")}
        parts.append(_rows(given.sessions, Kind.SESSION, "started_at", "day", columns))
    if given.purchases is not None:
        parts.append(_rows(given.purchases, Kind.OUTCOME, "bought_at", "bought_on", {"owner": F.col("owner")}))
    return union(parts, fill_missing=True)


def _in_histories(given: KernelInput) -> DataFrame:
    """Return the owned rows, once for each history of their owner, with its keys."""
    rows, alone = _owned_rows(given), _keys("owner")
    is_drawn = F.pmod(alone["history"], F.lit(DRAWS)) / DRAWS < given.share
    if given.share < 1 and given.purchases is not None:
        buyers = given.purchases.select("owner", F.lit(True).alias("has_bought")).distinct()
        rows, is_drawn = rows.join(buyers, "owner", "left"), is_drawn | F.col("has_bought").isNotNull()
    if given.people is None:
        return (rows.where(is_drawn) if given.share < 1 else rows).withColumns(alone)

    # A person owns their devices' rows, and the orders that are known only by their user id.
    owners = F.array_compact(F.array("linked_device", F.when(_names_the_person(), user_owner(F.col("user_id")))))
    memberships = (
        _links(given)
        .withColumn("owner", F.explode(owners))
        .groupBy("owner")
        .agg(F.collect_list(_struct(_keys("user_id", "since"))).alias("shared"), _always_linked(given).alias("linked"))
    )
    # A device that is linked throughout the period is never cut by itself.
    own = F.when(~F.coalesce("linked", F.lit(False)) & is_drawn, _struct(alone))
    keys = F.array_compact(F.array_append(F.coalesce("shared", F.array()), own))
    return rows.join(memberships, "owner", "left").select("*", F.inline(keys))


def _identity_rows(given: KernelInput, links: DataFrame, spec: FeatureSpec) -> list[DataFrame]:
    """Return the rows that say whose each history is, and when, and that person's customer attributes."""
    people = links.where(_names_the_person()).withColumns(_keys("user_id", "since"))
    owners = F.array_append("devices", user_owner(F.col("user_id")))
    person = {"name": F.col("person_id"), "user_id": F.col("user_id"), "texts": owners}
    lent = links.groupBy("linked_device").agg(F.min("micros").alias("micros"), F.max("until").alias("until"))
    found = [
        people.select(*_KEYS, _kind(Kind.PERSON), "micros", "until", *_aliased(person)),
        lent.select(*_aliased(_keys("linked_device")), _kind(Kind.PERSON), "micros", "until"),
    ]
    if given.customers is not None:
        versions = attribute_lists(given.customers, spec.zone).join(people.select("user_id", *_KEYS), "user_id")
        valid_from = F.coalesce(F.unix_micros("valid_from"), F.lit(-FOREVER)).alias("micros")
        found.append(versions.select(*_KEYS, _kind(Kind.ATTRIBUTES), valid_from, F.col("attributes").alias("texts")))
    return found


def _links(given: KernelInput) -> DataFrame:
    """Return the rows of `people` that hold at some time in the period, from `micros` to `until`."""
    assert given.people is not None
    first, last = given.period
    times = {"micros": F.unix_micros("since"), "until": F.coalesce(F.unix_micros("until"), F.lit(FOREVER))}
    return given.people.withColumns(times).where((F.col("micros") <= last) & (F.col("until") > first))


def _always_linked(given: KernelInput) -> Column:
    """A device is linked once, for one unbroken span of time."""
    return (F.min("micros") <= given.period[0]) & (F.max("until") > given.period[1])


def _names_the_person() -> Column:
    """This is true for exactly one of each person's devices."""
    return F.col("linked_device") == F.col("person_id")


def _rows(rows: DataFrame, kind: Kind, time: str, day: str, columns: Mapping[str, Column]) -> DataFrame:
    return rows.select(
        _kind(kind), F.unix_micros(time).alias("micros"), F.unix_date(day).alias("day"), *_aliased(columns)
    )


def _keys(*columns: str) -> dict[str, Column]:
    return {name: F.xxhash64(F.lit(name), *columns) for name in _KEYS}


def _kind(kind: Kind) -> Column:
    return F.lit(kind.value).cast("byte").alias("kind")


def _aliased(columns: Mapping[str, Column]) -> list[Column]:
    return [column.alias(name) for name, column in columns.items()]


def _struct(columns: Mapping[str, Column]) -> Column:
    return F.struct(*_aliased(columns))
