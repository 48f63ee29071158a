"""Brings all rows of each history to one task in a single shuffle, and runs the kernel on them there.

A history is one device by itself, or one person's devices between two changes of their links. A device's rows go to
every history that it belongs to in the period, and each cut is kept only by the history that held at its time.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.attributes import attribute_lists
from intentcast.features.kernel.clock import FOREVER
from intentcast.features.kernel.rows import CONTEXT, ROW, Kind
from intentcast.features.kernel.sampling import DRAWS
from intentcast.features.kernel.shop import ShopState
from intentcast.features.kernel.stream import Work, run_kernel
from intentcast.features.popularity import product_name
from intentcast.identity.links import with_users_person
from intentcast.sources.owner import event_owner, user_owner
from intentcast.spark import spark_schema, union

_KEYS = ("bucket", "history")


@dataclass(frozen=True)
class KernelInput:
    period: tuple[int, int]
    """The first and the last instant at which there may be a cut, in microseconds."""
    shop: ShopState
    activity: DataFrame
    """The rows of `purchases.activity` for the cuts' look-backs, with a boolean `hidden`."""
    sessions: DataFrame | None = None
    """The rows of `sessions` that are to be cut."""
    purchases: DataFrame | None = None
    """The rows of `owners.by_owner` for the purchases that label the cuts."""
    refunds: DataFrame | None = None
    """The same for their refunds."""
    orders: DataFrame | None = None
    """The rows of `purchases` and `refunds` that the long memory holds, told apart by `is_purchase`."""
    logins: DataFrame | None = None
    """The rows of `logins_on_site`, which help to label the cuts of `churn`."""
    people: DataFrame | None = None
    """The rows of `links.people`, unless nobody has logged in."""
    customers: DataFrame | None = None
    share: float = 1.0
    """The largest share of people that any day samples. Others' rows are dropped, unless they are linked or bought."""


def through_kernel(
    given: KernelInput, work: Work, output: pa.Schema, spec: FeatureSpec, tasks: int | None = None
) -> DataFrame:
    """Return what `work` gives for all histories, with the columns of `output`. Spark chooses `tasks` by default."""
    rows = union([_in_histories(given, spec), *_person_rows(given), *_attribute_rows(given, spec)], fill_missing=True)
    rows = rows.select(*(F.col(name) if name in rows.columns else F.lit(None).alias(name) for name in ROW.names))
    rows = rows.to(spark_schema(ROW))
    # Spark sorts fastest by a single number. The second, independent hash tells apart any histories that share it.
    shuffled = rows.repartition(tasks, "bucket") if tasks else rows.repartition("bucket")
    kernel = partial(run_kernel, work, output, spec, given.shop)
    return shuffled.sortWithinPartitions("bucket").mapInArrow(kernel, spark_schema(output))


def _owned_rows(given: KernelInput, spec: FeatureSpec) -> DataFrame:
    """Return the events, sessions, purchases and logins, each with its `owner`."""
    same = ("tie_break", "event", "category", "visitor_id", "given_session", "offline", *CONTEXT)
    events = {name: F.col(name) for name in (*same, "is_purchase", "hidden", "price")}
    events |= {"page": F.coalesce("page", "item"), "owner": event_owner(), "product": product_name(spec.mapping)}
    events |= {"amount": F.coalesce("items_value", "value", "price"), "currency": F.col("currency")}
    parts = [_rows(given.activity, Kind.EVENT, "time", "day", events)]
    if given.sessions is not None:
        columns = {name: F.col(name) for name in ("visitor_id", "given_session")}
        columns |= {"owner": F.col("visitor_id"), "name": F.col("session_id"), "until": F.unix_micros("ended_at")}
        parts.append(_rows(given.sessions, Kind.SESSION, "started_at", "day", columns))
    for outcomes, sign in ((given.purchases, 1), (given.refunds, -1)):
        if outcomes is not None:
            columns = {"owner": F.col("owner"), "name": F.col("purchase_id"), "amount": sign * F.col("value")}
            parts.append(
                _rows(outcomes, Kind.OUTCOME, "bought_at", "bought_on", columns | {"is_purchase": F.lit(sign > 0)})
            )
    if given.orders is not None:
        parts.append(_order_rows(given.orders, given.people))
    if given.logins is not None:
        parts.append(_rows(given.logins, Kind.LOGIN, "time", "day", {"owner": user_owner(F.col("user_id"))}))
    return union(parts, fill_missing=True)


def _order_rows(orders: DataFrame, people: DataFrame | None) -> DataFrame:
    """An order is its user's if they were a person by then, even on a shared device. Otherwise it is its device's."""
    if people is not None:
        orders = with_users_person(orders, people, "user_id", "time")
        orders = orders.withColumn("visitor_id", F.when(F.col("person_id").isNull(), F.col("visitor_id")))
    columns = {name: F.col(name) for name in ("visitor_id", "user_id", "is_purchase")} | {"owner": event_owner()}
    amount = F.when(F.col("is_purchase"), F.col("value")).otherwise(-F.col("value"))
    # As in `activity`, an order counts from when the site logged it. An orders file's time may precede the checkout.
    timed = orders.withColumn("time", F.coalesce("logged_at", "time")).where(event_owner().isNotNull())
    return _rows(timed, Kind.ORDER, "time", "day", columns | {"amount": amount, "name": F.col("purchase_id")})


def _in_histories(given: KernelInput, spec: FeatureSpec) -> DataFrame:
    """Return the owned rows, once for each history of their owner, with its keys."""
    rows, alone = _owned_rows(given, spec), _keys("owner")
    is_drawn = F.pmod(alone["history"], F.lit(DRAWS)) / DRAWS < given.share
    if given.share < 1 and given.purchases is not None:
        buyers = given.purchases.select("owner", F.lit(True).alias("has_bought")).distinct()
        rows, is_drawn = rows.join(buyers, "owner", "left"), is_drawn | F.col("has_bought").isNotNull()
    if given.people is None:
        return (rows.where(is_drawn) if given.share < 1 else rows).withColumns(alone)

    memberships = (
        _links(given)
        .withColumn("owner", F.explode(_owners()))
        .groupBy("owner")
        .agg(F.collect_list(_struct(_keys("user_id", "since"))).alias("shared"), _always_linked(given).alias("linked"))
    )
    # A device that is linked throughout the period is never cut by itself.
    own = F.when(~F.coalesce("linked", F.lit(False)) & is_drawn, _struct(alone))
    keys = F.array_compact(F.array_append(F.coalesce("shared", F.array()), own))
    return rows.join(memberships, "owner", "left").select("*", F.inline(keys))


def _person_rows(given: KernelInput) -> list[DataFrame]:
    """Return the rows that say whose each history is, and when."""
    if given.people is None:
        return []
    links, owners = _links(given), F.array_append("devices", user_owner(F.col("user_id")))
    person = _keys("user_id", "since") | {"name": F.col("person_id"), "user_id": F.col("user_id"), "texts": owners}
    lent = links.withColumn("owner", F.explode(_owners()))
    return [
        links.where(_names_the_person()).select(_kind(Kind.PERSON), "micros", "until", *_aliased(person)),
        lent.select(_kind(Kind.PERSON), "micros", "until", *_aliased(_keys("owner"))),
    ]


def _attribute_rows(given: KernelInput, spec: FeatureSpec) -> list[DataFrame]:
    """Return the customer attributes of each person, and of each buyer who has no device."""
    users = []
    if given.people is not None:
        users.append(_links(given).where(_names_the_person()).select("user_id", *_aliased(_keys("user_id", "since"))))
    if given.orders is not None:
        buyers = given.orders.where(F.col("visitor_id").isNull()).select("user_id").distinct()
        users.append(
            buyers.withColumn("owner", user_owner(F.col("user_id"))).select("user_id", *_aliased(_keys("owner")))
        )
    if given.customers is None or not users:
        return []
    versions = attribute_lists(given.customers, spec.zone).join(union(users), "user_id")
    valid_from = F.coalesce(F.unix_micros("valid_from"), F.lit(-FOREVER)).alias("micros")
    return [versions.select(*_KEYS, _kind(Kind.ATTRIBUTES), valid_from, F.col("attributes").alias("texts"))]


def _owners() -> Column:
    """A person owns their devices' rows, and the orders that are known by their user id."""
    return F.array_compact(F.array("linked_device", F.when(_names_the_person(), user_owner(F.col("user_id")))))


def _links(given: KernelInput) -> DataFrame:
    """Return the rows of `people` that hold at some time in the period, from `micros` to `until`."""
    assert given.people is not None
    first, last = given.period
    times = {"micros": F.unix_micros("since"), "until": F.coalesce(F.unix_micros("until"), F.lit(FOREVER))}
    return given.people.withColumns(times).where((F.col("micros") <= last) & (F.col("until") > first))


def _always_linked(given: KernelInput) -> Column:
    """An owner's links never overlap, so they cover the period if their lengths within it add up to its own."""
    first, end = given.period[0], given.period[1] + 1
    return F.sum(F.least("until", F.lit(end)) - F.greatest("micros", F.lit(first))) == end - first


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
