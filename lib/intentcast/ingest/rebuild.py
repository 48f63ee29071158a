"""Takes files' rows out of the warehouse: one file's for `--withdraw`, and all for `--rebuild`."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from pyspark.sql import functions as F

from intentcast.errors import UserError, listing, suggestion
from intentcast.ingest import forgotten
from intentcast.ingest.deliveries import current_keys, follow_snapshots, withdraw
from intentcast.ingest.settings import ingest_settings
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sources.files import LogFile
from intentcast.spark import day_of
from intentcast.storage.declaration import Origin
from intentcast.storage.manifest import Manifest
from intentcast.storage.tables import SEGMENTS
from intentcast.storage.transaction import Transaction


def withdraw_by_name(manifest: Manifest, present: dict[str, LogFile], name: str) -> None:
    """Mark the rows of the named file, or of its earlier versions, for removal."""
    entries = [entry for entry in manifest.files.values() if entry.name == name]
    if not entries:
        names = {entry.name for entry in manifest.files.values()}
        raise UserError(f'No file "{name}" was read. {suggestion(name, sorted(names))}')
    is_there = any(entry.identity in present for entry in entries)
    if is_there and len(entries) == 1:
        raise UserError(f"{name} is still among the logs, and would be read again. Move it away first.")
    # A file that is still present is read again, so only the rows of its earlier versions are removed.
    for entry in entries:
        withdraw(entry)


def with_first_arrivals(manifest: Manifest, present: dict[str, LogFile]) -> dict[str, LogFile]:
    """Return the files, restoring the original arrival time of each that has only been moved or restored since."""
    arrivals = {(entry.identity, entry.size, entry.modified): entry.arrived for entry in manifest.files.values()}
    return {
        identity: replace(file, arrived=arrivals.get((identity, file.size, file.modified)) or file.arrived)
        for identity, file in present.items()
    }


def start_over(run: Run, transaction: Transaction, present: dict[str, LogFile], drop_missing: bool) -> Manifest:
    """Drop the events and all that is derived from them, and return an empty manifest."""
    before = run.manifest()
    _check_forgotten_ids_still_match(run, before)
    follow_snapshots(before, present)
    there = {key for identity, key in current_keys(before).items() if identity in present}
    gone = [entry.name for key, entry in before.files.items() if key not in there and set(entry.holds) - {UNDATED}]
    if gone and not drop_missing:
        raise UserError(
            f"A rebuild would lose the rows of files that are gone or overwritten: {listing(gone, 5)}.\n"
            "Put them back, or add --drop-missing to rebuild without them."
        )
    keep, kept_from = run.site.warehouse.keep_days, date.min
    if keep and (published := run.warehouse.days(SEGMENTS)):
        kept_from = min(before.kept_from, published[-1] - timedelta(days=keep - 1))
    for table in run.warehouse.tables(Origin.LOGS, Origin.EVENTS, Origin.FEATURES):
        # A derived table's undated rows were carried over from days that `keep_days` dropped, whose files may be gone.
        carried = {UNDATED} if table.origin is Origin.EVENTS else set()
        transaction.drop(table, set(run.warehouse.days(table)) - carried)
    return Manifest(kept_from=kept_from)


def drop_carried_copies(run: Run, transaction: Transaction, days: Collection[date]) -> None:
    """Drop the carried-over rows of these days, which have been read again, and may since have been corrected."""
    for table in run.warehouse.tables(Origin.EVENTS):
        if UNDATED in run.warehouse.days_with_rows(table):
            is_read_again = day_of(F.col("time"), run.spec.zone).isin(list(days))
            transaction.write(table, [UNDATED], run.read(table, [UNDATED]).where(~is_read_again))


def _check_forgotten_ids_still_match(run: Run, before: Manifest) -> None:
    def naming(settings: dict[str, Any]) -> dict[str, Any]:
        columns = {"logs": settings.get("logs.columns") or {}}
        if "orders" in settings:
            columns["orders"] = settings["orders"].get("columns", {})
        ids = {name: (table.get("visitor"), table.get("user")) for name, table in columns.items()}
        return ids | {key: settings.get(f"logs.{key}") for key in ("format", "hash_key", "cookie")}

    record, was, now = (
        run.warehouse.root / forgotten.RECORD,
        naming(before.built_with),
        naming(ingest_settings(run.site)),
    )
    if record.exists() and any(was[key] != now[key] for key in was.keys() & now):
        raise UserError(
            "The settings change the visitor or user ids, so people who were forgotten would come back.\n"
            f"Change them back. Or erase those people from the raw logs, and then delete {record}."
        )
