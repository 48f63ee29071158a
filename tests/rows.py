"""Builds events from rows short enough to check by eye."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.purchases.activity import activity
from intentcast.purchases.deduplicate import first_appearances
from intentcast.storage.tables import EVENTS

MEANING = EventMapping(page_views=("view",), carts=("cart",), outcome_events=("purchase",))


def day(text):
    """`03-01` is 1 March 2025."""
    return date.fromisoformat(f"2025-{text}")


def at(text, zone="UTC", on="03-01"):
    """`10:00` on the day `on`, or `03-02 10:00`."""
    full = text if " " in text else f"{on} {text}"
    return datetime.fromisoformat(f"2025-{full}").replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)


def event(visitor, time, name="view", zone="UTC", **fields):
    time = at(time, zone) if isinstance(time, str) else time
    known = {"visitor_id": visitor, "time": time, "event": name, "offline": False}
    return known | {"day": time.astimezone(ZoneInfo(zone)).date()} | fields


def events(spark, rows, **more_columns):
    schema = pa.schema([*EVENTS.columns, ("day", pa.date32()), *more_columns.items()])
    return spark.createDataFrame(pa.Table.from_pylist(list(rows), schema))


def purchases_in(log, mapping=MEANING):
    return first_appearances(log.withColumn("rate", F.lit(1.0)), mapping, timedelta(minutes=30)).localCheckpoint()


def activity_in(log, mapping=MEANING):
    return activity(log, purchases_in(log, mapping))


def rows_of(frame, *columns):
    """Sorted tuples. Through Arrow, so that times come in UTC whatever the machine's zone."""
    table = frame.select(*columns).toArrow()
    return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)
