"""Splits each visitor's events into sessions."""

from collections.abc import Iterable
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.sources.event_types import is_page_view
from intentcast.spark import start_of
from intentcast.storage.tables import SESSION_DAYS_AFTER, SESSION_DAYS_BEFORE

SESSION_KEY = ("visitor_id", "given_session", "visit")


def days_around(days: Iterable[date], before: int, after: int) -> set[date]:
    """Return every day from `before` days earlier to `after` days later than any of `days`."""
    return {day + timedelta(days=offset) for day in days for offset in range(-before, after + 1)}


def days_needed(session_days: Iterable[date]) -> set[date]:
    """Return the days of events needed to compute the sessions that began on these days."""
    return days_around(session_days, SESSION_DAYS_BEFORE, SESSION_DAYS_AFTER)


def number_sessions(events: DataFrame, gap: timedelta, zone: str, ends: str) -> DataFrame:
    """Add `visit`, the session number in `SESSION_KEY`. The column `ends` holds the time at which a row ends."""
    in_order = Window.partitionBy("visitor_id", "given_session").orderBy("time")
    before = in_order.rowsBetween(Window.unboundedPreceding, -1)
    so_far = in_order.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    longest = gap // timedelta(microseconds=1)
    by_gap = F.col("given_session").isNull()

    # Subtracting timestamps gives wall-clock time, which is an hour off when the clocks change.
    now, day = F.unix_micros("time"), F.col("day")
    idle = now - F.lag(F.unix_micros(ends)).over(in_order)
    days_idle = F.datediff(day, F.lag(day).over(in_order))
    paused = F.when(by_gap, F.coalesce(idle > longest, F.lit(True))).otherwise(F.coalesce(days_idle > 1, F.lit(True)))
    marked = events.where(F.col("visitor_id").isNotNull()).withColumns({"paused": paused, "new_day": days_idle == 1})

    # A session may cross one midnight and is split at the next. Otherwise an endless session would make every day
    # depend on every other. Under the gap rule, a pause counts for a day only if it ends over one gap after midnight.
    after_midnight = now - F.unix_micros(start_of(day, zone))
    pause_day = F.when(F.col("paused"), F.when(~by_gap | (after_midnight > longest), day))
    unbroken = F.coalesce(F.datediff(day, F.max(pause_day).over(before)) > 1, F.lit(True))
    starts = F.col("paused") | (F.col("new_day") & unbroken)

    return (
        marked.withColumn("starts", starts)
        .withColumn("visit", F.count_if("starts").over(so_far))
        .drop("paused", "new_day", "starts")
    )


def session_id(started_at: Column) -> Column:
    """Return a session's id: a hash of its start time, `visitor_id` and `given_session`."""
    parts = [F.unix_micros(started_at), F.length("visitor_id"), F.col("visitor_id"), F.col("given_session")]
    return F.substring(F.sha2(F.concat_ws("|", *parts), 256), 1, 32)


def sessions_of(activity: DataFrame, mapping: EventMapping, gap: timedelta, zone: str) -> DataFrame:
    """Return the columns of `SESSIONS`, with `day`, from the rows of `purchases.activity`.

    No session can end inside a time bucket that is one gap long. So each visitor's events are first aggregated by
    bucket, on the map side, and only those few rows are shuffled and sorted.
    """
    stretch = F.call_function("div", F.unix_micros("time"), F.lit(gap // timedelta(microseconds=1)))
    stretches = activity.groupBy("visitor_id", "given_session", "day", stretch).agg(
        F.min("time").alias("time"),
        F.max("time").alias("ended_at"),
        F.count("event").alias("event_count"),
        F.count_if(is_page_view(mapping)).alias("page_views"),
        F.max("is_purchase").alias("purchased"),
    )
    return (
        number_sessions(stretches, gap, zone, ends="ended_at")
        .groupBy(*SESSION_KEY)
        .agg(
            F.min("time").alias("started_at"),
            F.max("ended_at").alias("ended_at"),
            *(F.sum(name).alias(name) for name in ("event_count", "page_views")),
            F.max("purchased").alias("purchased"),
            F.min("day").alias("day"),
        )
        .withColumn("session_id", session_id(F.col("started_at")))
    )
