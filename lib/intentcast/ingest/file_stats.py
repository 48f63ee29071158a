"""Counts of rows by file and by day. What is collected grows with the files and days, not with their rows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.errors import UserError
from intentcast.ingest.feed_checks import UNREADABLE_REASONS
from intentcast.schemas import EVENT_FIELDS, UNDATED
from intentcast.sources.event_types import is_cart, is_order, is_page_view, is_purchase
from intentcast.sources.rows import REFUSALS
from intentcast.storage.manifest import DayCounts, Manifest, Part


@dataclass(frozen=True)
class FileStats:
    holds: dict[str, dict[date, Part]]
    """By the `source` of the rows, which names their file."""
    has_agents: bool


def file_stats(rows: DataFrame) -> FileStats:
    """What each file holds. Raises if one of them has a problem that stops the run."""
    # A sum does not depend on the order of the rows, so a file that is only sorted anew has not changed.
    fields = [name for name in (*EVENT_FIELDS.names, "agent", "reason") if name != "basket"]
    content = F.xxhash64(*(F.struct(F.col(name).isNull(), name) for name in fields), "basket")
    is_refused = F.col("reason").isin(*REFUSALS)
    parts = rows.groupBy("source", "day").agg(
        F.count("*").alias("rows"),
        F.sum(F.pmod(content, F.lit(2**31))).alias("checksum"),
        F.min(F.unix_seconds("time")).alias("first"),
        F.max(F.unix_seconds("time")).alias("last"),
        F.count("agent").alias("agents"),
        F.count_if(is_refused).alias("refused"),
    )
    holds: dict[str, dict[date, Part]] = defaultdict(dict)
    counted = parts.collect()
    if any(part.refused for part in counted):
        first = rows.where(is_refused).select("file", "line", "reason").orderBy("file", "line").head(1)[0]
        raise UserError(REFUSALS[first.reason].format(file=first.file, line=first.line))
    for part in counted:
        holds[part.source][part.day] = Part(
            rows=part.rows, checksum=part.checksum, first=part.first or 0, last=part.last or 0
        )
    return FileStats(holds, has_agents=any(part.agents for part in counted))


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


def unreadable_example(rejected: DataFrame, manifest: Manifest, day: date) -> list[str]:
    """A sentence that names a row of the commonest fault among a day's files, if they have any."""
    keys = [key for key, entry in manifest.files.items() if day in entry.taken or set(entry.taken) == {UNDATED}]
    faulty = rejected.where(F.col("reason").isin(*UNREADABLE_REASONS) & F.col("file_key").isin(keys))
    commonest = faulty.groupBy("file", "reason").agg(F.count("*").alias("rows"), F.max("line").alias("line"))
    found = commonest.orderBy(F.desc("rows"), "file", "reason").limit(1).collect()
    return [f"For example, line {row.line} of {row.file} is {row.reason}." for row in found]


def commonest_events(events: DataFrame) -> list[str]:
    counted = events.groupBy("event").count().orderBy(F.desc("count"), "event").limit(20)
    return [f"{name} ({count:,})" for name, count in counted.collect()]
