"""Counts each day's rows for the manifest, and reconciles them with the rows that were read."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.errors import UserError, listing
from intentcast.ingest.only_orders import holds_only_orders
from intentcast.run import Run
from intentcast.sources.event_types import is_cart, is_order, is_page_view, is_purchase
from intentcast.sources.formats import event_mappings
from intentcast.storage.manifest import DayCounts, Manifest
from intentcast.storage.tables import DAY_COUNTS, EVENTS, REJECTED
from intentcast.storage.transaction import Transaction

log = logging.getLogger(__name__)


def refresh_day_counts(run: Run, transaction: Transaction, manifest: Manifest) -> None:
    """Count the days that are new or stale into `manifest.days`."""
    with transaction.rebuilding(DAY_COUNTS, run.site, manifest.all_days(), stored=manifest.days) as stale:
        if stale:
            events, rejected = (transaction.read(run.spark, table, stale) for table in (EVENTS, REJECTED))
            counts = count_days(events, rejected, event_mappings(run.site))
            for day, visitors in count_hourly_visitors(events, run.spec.zone).items():
                counts[day].hourly_visitors = visitors
            manifest.days |= {day: counts.get(day, DayCounts()) for day in stale}
    totals = (
        sum(getattr(one, kind) for one in manifest.days.values()) for kind in ("events", "page_views", "purchases")
    )
    manifest.has_only_orders = holds_only_orders(run.site.logs, *totals)


def count_days(events: DataFrame, rejected: DataFrame, mappings: Mapping[str, EventMapping]) -> dict[date, DayCounts]:
    mapping = mappings[""]
    rows = events.unionByName(rejected.select("day", "reason"), allowMissingColumns=True)
    groups = rows.groupBy("day", "reason").agg(
        F.count("*").alias("rows"),
        F.count_if(~F.col("offline")).alias("events"),
        F.count_if(is_page_view(mapping)).alias("page_views"),
        F.count_if(is_cart(mapping)).alias("carts"),
        F.count_if(is_purchase(mapping) & ~is_order()).alias("purchases"),
        F.count_if(is_order()).alias("orders"),
        F.array(*(F.count_if(is_purchase(one)) for one in mappings.values())).alias("outcomes"),
    )
    days: dict[date, DayCounts] = defaultdict(DayCounts)
    for group in groups.collect():
        counts = days[group.day]
        if group.reason:
            counts.rejected[group.reason] = group.rows
        else:
            counts.accepted, counts.events, counts.orders = group.rows, group.events, group.orders
            counts.page_views, counts.carts, counts.purchases = group.page_views, group.carts, group.purchases
            counts.outcomes = {name: count for name, count in zip(mappings, group.outcomes, strict=True) if name}
    return days


def count_hourly_visitors(events: DataFrame, zone: str) -> dict[date, list[int]]:
    """For each day, about how many visitors were active in each hour of the site's clock."""
    hour = F.hour(F.from_utc_timestamp("time", zone))
    counted = events.where(~F.col("offline")).groupBy("day", hour).agg(F.approx_count_distinct("visitor_id", 0.1))
    days: dict[date, list[int]] = defaultdict(lambda: [0] * 24)
    for day, at, visitors in counted.collect():
        days[day][at] = visitors
    return days


def reconcile(run: Run, manifest: Manifest, days: set[date]) -> None:
    """Check the rows counted in the files against those counted in the tables, and log the sum."""
    read = sum(part.rows for entry in manifest.files.values() for day, part in entry.taken.items() if day in days)
    accepted = sum(manifest.days[day].accepted for day in days)
    rejected = sum((Counter(manifest.days[day].rejected) for day in days), Counter())
    if read != accepted + rejected.total():
        raise UserError(
            f"The files gave {read:,} rows for these days, but the tables hold {accepted + rejected.total():,}. "
            "Something else has changed the warehouse.\nRestore it, or run `intentcast sessionize --rebuild`."
        )
    reasons = listing(f"{reason} {count:,}" for reason, count in rejected.most_common())
    detail = f" ({reasons})" if reasons else "" if days else " (nothing is new)"
    log.info("%s", f"Rows read {read:,} = accepted {accepted:,} + rejected {rejected.total():,}{detail}")
    record = run.record
    record.rows_read += read
    record.rows_accepted += accepted
    record.rows_rejected = dict(Counter(record.rows_rejected) + rejected)
