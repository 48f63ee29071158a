"""Drops the days that are older than `keep_days`, and nothing unless that is set."""

from datetime import date, timedelta
from pathlib import Path

from pyspark.sql import functions as F

from intentcast.audiences import files
from intentcast.console import say
from intentcast.monitoring.morning import REPORTS
from intentcast.monitoring.night import NIGHTS
from intentcast.schemas import (
    BY_OUTCOME,
    ENTRIES,
    EVENTS,
    EXPORTED,
    LOGINS,
    REJECTED,
    RUNS,
    SEGMENTS,
    SESSIONS,
    WAITING,
)
from intentcast.steps.context import Run
from intentcast.warehouse.change import Change, changing
from intentcast.warehouse.lock import RUN_LOGS
from intentcast.warehouse.manifest import MANIFEST


def drop_old_days(run: Run, day: date) -> None:
    """Counted back from the night just published, so that a stalled feed or a wrong clock empties nothing."""
    if (keep := run.site.warehouse.keep_days) is None:
        return
    warehouse, manifest = run.warehouse, run.manifest()
    manifest.kept_from = max(manifest.kept_from, day - timedelta(days=keep - 1))
    old = [other for other in manifest.days if manifest.is_expired(other)]
    with changing(warehouse) as change:
        by_outcome = [one for table in BY_OUTCOME for one in warehouse.of_every_outcome(table)]
        for table in (EVENTS, REJECTED, WAITING, SESSIONS, SEGMENTS, ENTRIES, RUNS, *by_outcome):
            change.drop(table, filter(manifest.is_expired, warehouse.days(table)))
        for folder, first in ((REPORTS, "%Y-%m-%d"), (NIGHTS, "%Y-%m-%d"), (RUN_LOGS, "%Y%m%d")):
            for path in (warehouse.root / folder).glob("20[0-9][0-9]*"):
                if path.name < f"{manifest.kept_from:{first}}":
                    change.remove(Path(folder, path.name))
        _drop_exports(run, change, manifest.kept_from)
        if old:
            _carry_logins(run, change, manifest.kept_from)
        manifest.drop_expired()
        change.put(MANIFEST, manifest)
    if old:
        say(f"  Dropped the days before {manifest.kept_from}, as keep_days = {keep} asks.")


def _drop_exports(run: Run, change: Change, kept_from: date) -> None:
    """A list that a platform still has stays, however old, or those on it could never be removed."""
    record = run.warehouse.record(files.RECORD, files.Exports)
    needed = {one.day for one in record.last().values() if one.people and not one.needed}
    if old := {one.day for one in record.sent if one.day < kept_from} - needed:
        change.drop(EXPORTED, old)
        for day in old:
            change.remove(Path(files.EXPORTS, str(day)))
        change.put(files.RECORD, files.Exports(sent=[one for one in record.sent if one.day not in old]))


def _carry_logins(run: Run, change: Change, kept_from: date) -> None:
    """Those who still log in keep their first logins, under the last dropped day, and so their person and arm."""
    days, last = run.warehouse.days(LOGINS), kept_from - timedelta(days=1)
    logins = run.warehouse.read(run.spark, LOGINS)
    users = logins.where(F.col("day") > last).select("user_id")
    # Another user's login is what marks one of their devices as shared.
    devices = logins.join(users, "user_id", "semi").select("visitor_id")
    carried = logins.where(F.col("day") <= last).join(devices, "visitor_id", "semi")
    change.drop(LOGINS, [day for day in days if day < last])
    firsts = carried.groupBy("visitor_id", "user_id").agg(F.min("time").alias("time"))
    change.write(LOGINS, [last], firsts.withColumn("day", F.lit(last)))
