"""Brings new and changed files into `events` and `rejected`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime

import pyarrow as pa
from pydantic import SecretStr
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.console import say
from intentcast.errors import UserError
from intentcast.logs import forgotten
from intentcast.logs.agents import describe_agents
from intentcast.logs.census import restated_parts, take_census
from intentcast.logs.cleaning import clean
from intentcast.logs.deliveries import current_keys, files_to_read, note_version, withdraw
from intentcast.logs.files import LogFile, list_files
from intentcast.logs.forgotten import Eraser, Forgotten
from intentcast.logs.formats import format_of
from intentcast.logs.judging import judge
from intentcast.logs.orders import read_orders
from intentcast.logs.stored import VERDICT, as_rejected, as_unjudged, with_verdict
from intentcast.schemas import EVENTS, REJECTED, UNDATED, WAITING
from intentcast.spark import union
from intentcast.steps.context import Run
from intentcast.warehouse.change import Change
from intentcast.warehouse.manifest import Manifest

_ORDERS = "orders/"
_LOGS = "logs/"

Parts = set[tuple[str, date]]
"""File keys and days."""


@dataclass(frozen=True)
class Intake:
    days: set[date]
    """Those that were rebuilt."""
    waiting: dict[date, int]
    """Rows in the files that were not wanted now."""
    loose_rows: int
    """Rows of new files in which no row has a usable time."""


def present_files(run: Run) -> dict[str, LogFile]:
    """The logs and orders that are there now, by identity."""
    site, log_format = run.site, format_of(run.site)
    orders = list_files(site.orders.path, "orders") if site.orders else []
    customers = list_files(site.customers.path, "customers") if site.customers else []
    not_logs = {file.uri for file in orders + customers}
    logs = [file for file in list_files(site.logs.path, outside=site.warehouse.path) if file.uri not in not_logs]
    if not logs:
        raise UserError(f"{site.logs.path} holds only orders or customers.\nCheck path under [logs].")
    present = {_ORDERS + file.name: file for file in orders}
    # Two files of one identity are copies taken at different times. The later gets it, and the other its name.
    for file in sorted(logs, key=lambda file: (file.modified, file.name), reverse=True):
        identity = _LOGS + log_format.identify(file)
        present[_LOGS + file.name if identity in present else identity] = file
    return dict(sorted(present.items()))


def take_in(
    run: Run, change: Change, manifest: Manifest, present: dict[str, LogFile], wanted: Callable[[date], bool]
) -> Intake:
    """Rebuild the wanted days whose files have changed, and bring `manifest.files` up to date."""
    names = {entry.name for entry in manifest.files.values()} | {file.name for file in present.values()}
    superseded = format_of(run.site).superseded(names)
    present = {identity: file for identity, file in present.items() if file.name not in superseded}
    for entry in manifest.files.values():
        if entry.name in superseded:
            withdraw(entry)

    files = files_to_read(manifest, present)
    read = _read(run, change, manifest, files) if files else None
    keys = current_keys(manifest)
    read_keys, live = ({keys[identity] for identity in group} for group in (files, present))

    def rows_of(parts: Parts) -> list[DataFrame]:
        """From the files just read, or else from where an earlier run put them."""
        held = {(key, day) for key, day in parts if day in manifest.files[key].holds}
        fresh = {(key, day) for key, day in held if key in read_keys}
        found = [_only(run, read, fresh, "semi")] if fresh and read else []
        if put_by := held - fresh:
            found.append(_only(run, run.warehouse.read(run.spark, WAITING, {day for _, day in put_by}), put_by, "semi"))
        return found

    due = {(key, day) for key, entry in manifest.files.items() for day in entry.waiting()}
    now = {(key, day) for key, day in due if wanted(day)}
    later = {(key, day) for key, day in due - now if day in manifest.files[key].holds}
    if to_put_by := {day for key, day in later if key in read_keys}:
        change.write(WAITING, to_put_by, union(rows_of({part for part in later if part[1] in to_put_by})))
    change.drop(WAITING, set(run.warehouse.days(WAITING)) - {day for _, day in later})

    loose = [entry.holds for key, entry in manifest.files.items() if (key, UNDATED) in now]
    loose_rows = sum(holds[UNDATED].rows for holds in loose if set(holds) == {UNDATED})
    days = _rebuild_days(run, change, manifest, rows_of(now), now, set(manifest.files) - live) if now else set()

    waiting: Counter[date] = Counter()
    for key, day in due - now:
        entry = manifest.files[key]
        held, taken = (parts[day].rows if day in parts else 0 for parts in (entry.holds, entry.taken))
        waiting[day] += abs(held - taken) or held
    return Intake(days, waiting, loose_rows)


def _read(run: Run, change: Change, manifest: Manifest, files: dict[str, LogFile]) -> DataFrame:
    """The cleaned rows of the files, with their `file_key`. Notes in the manifest what each holds."""
    site, spark = run.site, run.spark
    logs = site.logs.model_copy(update={"hash_key": site.logs.hash_key or SecretStr(run.warehouse.identity.hash_key)})
    readers: dict[str, Callable[[list[LogFile]], DataFrame]] = {
        _LOGS: lambda group: format_of(site).read(spark, group, logs),
        _ORDERS: lambda group: read_orders(spark, group, site),
    }
    read = []
    sources: dict[str, str] = {}
    for kind, reader in readers.items():
        if group := {identity: file for identity, file in files.items() if identity.startswith(kind)}:
            # A file of orders may have the name of a log.
            sources |= {identity: kind + file.name for identity, file in group.items()}
            read.append(reader(list(group.values())).withColumn("source", F.concat(F.lit(kind), "file")))
    rows = change.spill(clean(union(read), site.logs.timezone, datetime.now(UTC)))

    census = take_census(rows)
    if stray := set(census.holds) - set(sources.values()):
        raise RuntimeError(f"Rows were read from files that were not asked for: {stray}")
    keys = [note_version(manifest, one, file, census.holds.get(sources[one], {})) for one, file in files.items()]
    if expired := sum(
        p.rows for parts in census.holds.values() for day, p in parts.items() if manifest.is_expired(day)
    ):
        say(f"  Passed over {expired:,} rows from before {manifest.kept_from}, the first day that is kept")
        manifest.drop_expired()

    rows = describe_agents(rows) if census.has_agents else rows.drop("agent").withColumn("crawler", F.lit(False))
    if (known := run.warehouse.record(forgotten.RECORD, Forgotten)) != Forgotten():
        eraser = Eraser(known, run.warehouse.identity.hash_key).with_new_devices(rows)
        change.put(forgotten.RECORD, eraser.forgotten)
        rows = eraser.erase(rows)
    return rows.join(_lookup(run, source=[sources[one] for one in files], file_key=keys), "source", "inner").drop(
        "source"
    )


def _rebuild_days(
    run: Run, change: Change, manifest: Manifest, incoming: list[DataFrame], parts: Parts, gone: set[str]
) -> set[date]:
    """Judge each day's stored rows again, with `parts` replaced by the incoming rows. Returns the days."""
    spark, days = run.spark, {day for _, day in parts}

    def current_rows() -> DataFrame:
        built = days & set(manifest.days)
        stored = as_unjudged(run.warehouse.read(spark, EVENTS, built), run.warehouse.read(spark, REJECTED, built))
        return union([_only(run, stored, parts, "anti"), *incoming] if built else incoming)

    rows = current_rows()
    if restated := _drop_restated(run, manifest, rows, parts, gone):
        parts, days = parts | restated, days | {day for _, day in restated}
        rows = _only(run, current_rows(), restated, "anti")

    sizes: Counter[date] = Counter()
    for entry in manifest.files.values():
        sizes.update({day: part.rows for day, part in entry.holds.items() if day in days})
    has_event_ids = not rows.where(F.col("event_id").isNotNull()).isEmpty()
    stage_judged(change, days, judge(rows, run.site.sessions, has_event_ids, sizes.values()))

    for key, day in parts:
        entry = manifest.files[key]
        entry.taken.pop(day, None)
        if day in entry.holds:
            entry.taken[day] = entry.holds[day]
    return days


def _drop_restated(run: Run, manifest: Manifest, rows: DataFrame, parts: Parts, gone: set[str]) -> Parts:
    """Take out of the manifest what files that are gone had of these days, where `parts` delivers it again."""
    days = {day for _, day in parts}
    lost = {(key, day) for key in gone for day in manifest.files[key].holds if day in days}
    newer = {(key, day) for key, day in parts if key not in gone and day in manifest.files[key].holds}
    if not (lost and newer):
        return set()
    identities = {manifest.files[key].identity for key, _ in newer}
    renewed = {key for key in gone if manifest.files[key].identity in identities}
    restated = restated_parts(_only(run, rows, lost, "semi"), _only(run, rows, newer, "semi"), manifest, renewed)
    for key, day in sorted(restated):
        entry = manifest.files[key]
        del entry.holds[day]
        entry.undated_share.pop(day, None)
        if set(entry.holds) == {UNDATED}:
            withdraw(entry)
            restated.add((key, UNDATED))
    return restated


def stage_judged(change: Change, days: set[date], rows: DataFrame) -> None:
    """Make judged rows the whole of these days' `events` and `rejected`."""
    others = change.write_unmarked(EVENTS, days - {UNDATED}, with_verdict(rows), VERDICT)
    change.write(REJECTED, days, as_rejected(others))


def _only(run: Run, rows: DataFrame, parts: Parts, how: str) -> DataFrame:
    keys, days = zip(*parts, strict=True)
    return rows.join(_lookup(run, file_key=list(keys), day=list(days)), ["file_key", "day"], how)


def _lookup(run: Run, **columns: list[str] | list[date]) -> DataFrame:
    return F.broadcast(run.spark.createDataFrame(pa.table(columns)))
