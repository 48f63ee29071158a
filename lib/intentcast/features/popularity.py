"""Counts each day's orders by product and category, and gives the kernel what it knows of the whole shop."""

from collections.abc import Collection
from datetime import date

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.config.site import Site
from intentcast.features.kernel.rows import LONGEST_NAME
from intentcast.features.kernel.shop import ALL_ORDERS, ORDER_COUNTS, POPULARITY_DAYS, ShopState
from intentcast.ingest.feed_checks import covered_days
from intentcast.purchases.totals import TOTALS, Totals
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sessions.sessionize import days_around
from intentcast.sources.event_types import is_purchase
from intentcast.sources.formats import event_mapping
from intentcast.sources.owner import event_owner
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.tables import ORDER_EVENTS, POPULARITY, PURCHASES
from intentcast.storage.warehouse import Warehouse

# The driver reads these counts, so a day keeps only its commonest names.
_NAMES_A_DAY = 500


def product_name(mapping: EventMapping) -> Column:
    """Return the name of an event's product, or else its id."""
    return F.coalesce("item_name", "item") if mapping.item_is_product else F.col("item_name")


def refresh_popularity(run: Run) -> None:
    """Commit the days of `_popularity` that are stale. They count the main outcome's purchases."""
    days = run.warehouse.days_with_rows(PURCHASES)
    with run.transaction() as transaction, transaction.rebuilding(POPULARITY, run.site, days) as stale:
        transaction.drop(POPULARITY, set(run.warehouse.days(POPULARITY)) - set(days))
        if stale:
            mentions, purchases = run.read(ORDER_EVENTS, stale), run.read(PURCHASES, stale)
            transaction.write(POPULARITY, stale, order_counts(mentions, purchases, event_mapping(run.site, "")))


def order_counts(mentions: DataFrame, purchases: DataFrame, mapping: EventMapping) -> DataFrame:
    """Return `day`, `name` and `orders`. A receipt that is opened again, on any day, is no further order."""

    def named(kind: str, name: Column) -> Column:
        return F.concat(F.lit(f"{kind}="), F.substring(name, 1, LONGEST_NAME))

    order = F.coalesce("order_id", event_owner()).alias("order")
    categories = F.transform(F.coalesce("basket", F.array("category")), lambda name: named("category", name))
    names = F.array_compact(F.concat(F.array(F.lit(ALL_ORDERS), named("product", product_name(mapping))), categories))
    place = F.row_number().over(Window.partitionBy("day").orderBy(F.desc("orders"), F.length("name"), "name"))
    return (
        mentions.where(is_purchase(mapping))
        .select("day", order, F.explode(names).alias("name"))
        .join(purchases.select("day", order), ["day", "order"], "semi")
        .repartition("day")
        .groupBy("day", "name")
        .agg(F.size(F.collect_set("order")).cast("long").alias("orders"))
        .withColumn("place", place)
        .where(F.col("place") <= _NAMES_A_DAY)
    )


def logs_begin(manifest: Manifest, until: date) -> date:
    """Return the first day of the warehouse that holds more than a few mistimed rows."""
    return min(covered_days(manifest, until), default=until)


def shop_state(site: Site, warehouse: Warehouse, cut_days: Collection[date]) -> ShopState:
    """Return what the cuts of these days need to know of the whole shop. It is read without Spark."""
    counts = warehouse.lookup(POPULARITY, days_around(cut_days, POPULARITY_DAYS, -1))
    totals = warehouse.record(f"{TOTALS}.json", Totals)
    stated = site.revenue.rates | ({totals.currency: 1.0} if totals.currency else {})
    is_converted = totals.currency or any(day.unconverted for day in totals.days.values())
    return ShopState(
        logs_begin(warehouse.record(MANIFEST, Manifest), max(cut_days)),
        pa.Table.from_pandas(counts, ORDER_COUNTS, preserve_index=False),
        totals.first_rates | {code: (UNDATED, rate) for code, rate in stated.items()} if is_converted else None,
        min((day for day, counted in totals.days.items() if counted.purchases), default=date.max),
    )
