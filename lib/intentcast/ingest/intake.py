"""Brings new and changed files into `events` and `rejected`."""

import logging
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

import pyarrow as pa
from pydantic import SecretStr
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.errors import listing
from intentcast.ingest import forgotten
from intentcast.ingest.deduplicate import deduplicate
from intentcast.ingest.deliveries import (
    Parts,
    current_keys,
    files_to_read,
    follow_snapshots,
    may_be_a_correction,
    note_version,
    parts_to_repeat,
    removed_files_covered,
    supersede_rows,
    withdraw,
)
from intentcast.ingest.file_stats import FileStats, file_stats
from intentcast.ingest.forgotten import Eraser, Forgotten
from intentcast.ingest.repeats import files_not_repeated, with_later_copies
from intentcast.ingest.stored import VERDICT, as_rejected, before_deduplication, with_verdict
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sources.agents import describe_agents
from intentcast.sources.cleaning import clean
from intentcast.sources.files import LogFile
from intentcast.sources.formats import event_mapping, format_of
from intentcast.sources.orders import read_orders
from intentcast.sources.rows import SET_ENCODING
from intentcast.spark import union
from intentcast.storage.declaration import Table
from intentcast.storage.manifest import OF_LOGS, OF_ORDERS, FileEntry, Manifest
from intentcast.storage.tables import EVENTS, REJECTED, WAITING
from intentcast.storage.transaction import Transaction

log = logging.getLogger(__name__)

Wanted = Callable[[date, FileEntry], bool]
"""Whether a day is to be rebuilt now, given that this file's rows of it have changed."""


@dataclass(frozen=True)
class Intake:
    days: set[date]
    """Those that were rebuilt."""
    waiting: dict[date, int]
    """Rows in the files that were not wanted now."""
    loose_rows: int
    """Rows of new files in which no row has a usable time."""


def ingest(
    run: Run, transaction: Transaction, manifest: Manifest, present: dict[str, LogFile], wanted: Wanted
) -> Intake:
    """Rebuild the wanted days whose files have changed, and bring `manifest.files` up to date."""
    names = {entry.name for entry in manifest.files.values()} | {file.name for file in present.values()}
    superseded = format_of(run.site).superseded(names)
    present = {identity: file for identity, file in present.items() if file.name not in superseded}
    for entry in manifest.files.values():
        if entry.name in superseded:
            withdraw(entry)

    follow_snapshots(manifest, present)

    files = files_to_read(manifest, present)
    read = _read(run, transaction, manifest, files) if files else None
    keys = current_keys(manifest)
    read_keys = {keys[identity] for identity in files}
    if read and (covered := removed_files_covered(manifest, present, read_keys)):
        _withdraw_renamed(run, manifest, covered, read)

    def rows_of(parts: Parts) -> list[DataFrame]:
        """From the files just read, or else from where an earlier run put them."""
        held = {(key, day) for key, day in parts if day in manifest.files[key].holds}
        fresh = {(key, day) for key, day in held if key in read_keys}
        found = [_only(run, read, fresh, "semi")] if fresh and read else []
        if put_by := held - fresh:
            found.append(_only(run, run.read(WAITING, {day for _, day in put_by}), put_by, "semi"))
        return found

    due = {(key, day) for key, entry in manifest.files.items() for day in entry.waiting()}
    days = {day for key, day in due if wanted(day, manifest.files[key])}
    now = {(key, day) for key, day in due if day in days}
    later = {(key, day) for key, day in due - now if day in manifest.files[key].holds}
    if to_put_by := {day for key, day in later if key in read_keys}:
        transaction.write(WAITING, to_put_by, union(rows_of({part for part in later if part[1] in to_put_by})))
    transaction.drop(WAITING, set(run.warehouse.days(WAITING)) - {day for _, day in later})

    loose = [entry.holds for key, entry in manifest.files.items() if (key, UNDATED) in now]
    loose_rows = sum(holds[UNDATED].rows for holds in loose if set(holds) == {UNDATED})
    if now:
        _rebuild_days(run, transaction, manifest, rows_of(now), now)

    waiting: Counter[date] = Counter()
    for key, day in due - now:
        entry = manifest.files[key]
        held, taken = (parts[day].rows if day in parts else 0 for parts in (entry.holds, entry.taken))
        waiting[day] += abs(held - taken) or held
    return Intake(days, waiting, loose_rows)


def _read(run: Run, transaction: Transaction, manifest: Manifest, files: dict[str, LogFile]) -> DataFrame:
    """The cleaned rows of the files, with their `file_key`. Notes in the manifest what each holds."""
    site, spark = run.site, run.spark
    logs = site.logs.model_copy(update={"hash_key": site.logs.hash_key or SecretStr(run.warehouse.identity.hash_key)})
    readers: dict[str, Callable[[list[LogFile]], DataFrame]] = {
        OF_LOGS: lambda group: format_of(site).read(spark, group, logs),
        OF_ORDERS: lambda group: read_orders(spark, group, site),
    }
    read = []
    sources: dict[str, str] = {}
    for kind, reader in readers.items():
        if group := {identity: file for identity, file in files.items() if identity.startswith(kind)}:
            # A file of orders may have the name of a log.
            sources |= {identity: kind + file.name for identity, file in group.items()}
            read.append(reader(list(group.values())).withColumn("source", F.concat(F.lit(kind), "file")))
    # Whether a row is from the future must not depend on when its file happens to be read.
    now = datetime.now(UTC)
    files = {identity: replace(file, arrived=min(file.arrived or now, now)) for identity, file in files.items()}
    arrivals = _lookup(run, source=[sources[one] for one in files], arrived=[file.arrived for file in files.values()])
    rows = union(read).join(arrivals, "source", "left")
    rows = transaction.checkpoint(clean(rows, site.logs.timezone, F.col("arrived")).drop("arrived"))

    stats = file_stats(rows)
    if stray := set(stats.holds) - set(sources.values()):
        raise RuntimeError(f"Rows were read from files that were not asked for: {stray}")
    if misread := [file.name for one, file in files.items() if sources[one] in stats.garbled and not file.is_parquet]:
        run.warn(
            f"Some text in {listing(misread, 3)} is not valid in the file's encoding, so it is rejected or stored with "
            f"\ufffd. {SET_ENCODING} Then run `intentcast sessionize --rebuild`."
        )
    keys = _note_versions(run, manifest, files, sources, stats, rows)
    if expired := sum(p.rows for parts in stats.holds.values() for day, p in parts.items() if manifest.is_expired(day)):
        log.info("%s", f"Skipped {expired:,} rows from before {manifest.kept_from}, the first day that is kept.")
        manifest.drop_expired()

    rows = describe_agents(rows) if stats.has_agents else rows.drop("agent").withColumn("crawler", F.lit(False))
    if (known := run.warehouse.record(forgotten.RECORD, Forgotten)) != Forgotten():
        eraser = Eraser(known, run.warehouse.identity.hash_key).with_new_devices(rows)
        transaction.put(forgotten.RECORD, eraser.forgotten)
        rows = eraser.erase(rows)
    return rows.join(_lookup(run, source=[sources[one] for one in files], file_key=keys), "source", "inner").drop(
        "source"
    )


def _note_versions(
    run: Run, manifest: Manifest, files: dict[str, LogFile], sources: dict[str, str], stats: FileStats, rows: DataFrame
) -> list[str]:
    """Record each file as a correction of its last version or as an addition to it. Returns their keys."""
    holds = {one: stats.holds.get(sources[one], {}) for one in files}
    to_repeat = {one: parts_to_repeat(manifest, one, file, holds[one]) for one, file in files.items()}
    not_repeated: set[str] = set()
    if parts := {part for some in to_repeat.values() for part in some or ()}:
        source_of = {key: sources[manifest.files[key].identity] for key, _ in parts}
        named = _lookup(run, file_key=list(source_of), source=list(source_of.values()))
        stored = _stored_rows(run, manifest, parts).join(named, "file_key", "inner")
        not_repeated = files_not_repeated(stored, _on_days(rows, parts), with_last=False)

    keys, last_keys = [], current_keys(manifest)
    for one, file in files.items():
        needed = to_repeat[one]
        corrects = needed is not None and not any(key in not_repeated for key, _ in needed)
        if (
            not corrects
            and one in last_keys
            and may_be_a_correction(manifest.files[last_keys[one]].last_read, holds[one])
        ):
            run.warn(
                f"{file.name} has lost the first event of a day, so the rows of its earlier version stay. If it is "
                f"a correction, `intentcast sessionize --withdraw {shlex.quote(file.name)}` takes them out."
            )
        keys.append(note_version(manifest, one, file, holds[one], corrects))
    return keys


def _withdraw_renamed(run: Run, manifest: Manifest, covered: Parts, read: DataFrame) -> None:
    """Withdraw those of the removed files in `covered` that the rows just read deliver again."""
    kinds = {key: entry.identity.partition("/")[0] for key, entry in manifest.files.items()}
    # Orders never stand in for logs, though both may have the same purchases.
    named = _lookup(run, file_key=list(kinds), source=list(kinds.values()))
    stored, fresh = (rows.join(named, "file_key", "inner") for rows in (_stored_rows(run, manifest, covered), read))
    for key in {key for key, _ in covered} - files_not_repeated(stored, _on_days(fresh, covered), with_last=True):
        withdraw(manifest.files[key])


def _stored_rows(run: Run, manifest: Manifest, parts: Parts) -> DataFrame:
    """The rows that earlier runs read for these parts, whether they are in the tables or still wait."""

    def read(table: Table, some: Parts) -> DataFrame:
        return run.read(table, {day for _, day in some})

    waiting = {(key, day) for key, day in parts if day in manifest.files[key].waiting()}
    found = [_only(run, read(WAITING, waiting), waiting, "semi")] if waiting else []
    if taken := parts - waiting:
        found.append(_only(run, before_deduplication(read(EVENTS, taken), read(REJECTED, taken)), taken, "semi"))
    return union(found)


def _rebuild_days(
    run: Run, transaction: Transaction, manifest: Manifest, incoming: list[DataFrame], parts: Parts
) -> None:
    """Judge each day's stored rows again, with `parts` replaced by the incoming rows."""
    spark, days = run.spark, {day for _, day in parts}
    built = days & set(manifest.days)
    stored = before_deduplication(run.warehouse.read(spark, EVENTS, built), run.warehouse.read(spark, REJECTED, built))
    rows = union([_only(run, stored, parts, "anti"), *incoming] if built else incoming)
    rows = _latest_copies(run, transaction, manifest, rows, days)

    sizes: Counter[date] = Counter()
    for entry in manifest.files.values():
        sizes.update({day: part.rows for day, part in entry.holds.items() if day in days})
    has_event_ids = not rows.where(F.col("event_id").isNotNull()).isEmpty()
    pings = event_mapping(run.site).pings
    stage_events(transaction, days, deduplicate(rows, run.site.sessions, has_event_ids, sizes.values(), pings))

    for entry in manifest.files.values():
        entry.taken = {day: part for day, part in entry.taken.items() if day not in days}
        entry.taken |= {day: part for day, part in entry.holds.items() if day in days}


def _latest_copies(
    run: Run, transaction: Transaction, manifest: Manifest, rows: DataFrame, days: set[date]
) -> DataFrame:
    """`rows` without the events that a later version of the same file has too. The manifest loses them as well."""
    holders = defaultdict(list)
    for key, entry in manifest.files.items():
        for day in (days - {UNDATED}) & entry.holds.keys():
            holders[entry.identity, day].append(key)
    if not (versions := {key: one for (one, _), keys in holders.items() if len(keys) > 1 for key in keys}):
        return rows
    marked = with_later_copies(rows, _lookup(run, file_key=list(versions), identity=list(versions.values())))
    marked = transaction.checkpoint(marked)
    for key, day, count in marked.where("comes_again").groupBy("file_key", "day").count().collect():
        supersede_rows(manifest.files[key], day, count)
    return marked.where(~F.col("comes_again")).drop("comes_again")


def stage_events(transaction: Transaction, days: set[date], rows: DataFrame) -> None:
    """Make judged rows the whole of these days' `events` and `rejected`."""
    others = transaction.write_unmarked(EVENTS, days - {UNDATED}, with_verdict(rows), VERDICT)
    transaction.write(REJECTED, days, as_rejected(others))


def _only(run: Run, rows: DataFrame, parts: Parts, how: str) -> DataFrame:
    keys, days = zip(*parts, strict=True)
    return rows.join(_lookup(run, file_key=list(keys), day=list(days)), ["file_key", "day"], how)


def _on_days(rows: DataFrame, parts: Parts) -> DataFrame:
    return rows.where(F.col("day").isin(*{day for _, day in parts}))


def _lookup(run: Run, **columns: Sequence[str | date | None]) -> DataFrame:
    return F.broadcast(run.spark.createDataFrame(pa.table(columns)))
