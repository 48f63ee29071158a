"""`sessionize`: logs to `events`, `rejected`, `logins` and `sessions`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from hashlib import sha256
from typing import Any

from intentcast.config.site import Site
from intentcast.console import say
from intentcast.errors import UserError, listing, suggestion
from intentcast.ingest.deliveries import current_keys, follow_snapshots, withdraw
from intentcast.ingest.intake import Intake, Wanted, ingest, present_files
from intentcast.privacy import forgotten
from intentcast.schemas import (
    EVENTS,
    EXAMPLES,
    LOGINS,
    ORDER_EVENTS,
    PURCHASES,
    REFUNDS,
    REJECTED,
    SEGMENTS,
    SESSIONS,
    UNDATED,
    WAITING,
)
from intentcast.sources.files import LogFile
from intentcast.sources.formats import event_mappings
from intentcast.steps.context import Run
from intentcast.steps.migrate import stage_current_format
from intentcast.steps.summarise import summarise_days
from intentcast.storage.completeness import check_days_are_stored
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.transaction import Transaction, begin_transaction


def sessionize(
    run: Run,
    first: date | None = None,
    until: date | None = None,
    rebuild: bool = False,
    drop_missing: bool = False,
    withdrawn: Sequence[str] = (),
) -> None:
    if first and until and first > until:
        raise UserError(f"--from {first} is after --until {until}. Swap them.")
    present = present_files(run)
    with run.step("Reading the logs") as progress, begin_transaction(run.warehouse) as transaction:
        manifest = run.manifest()
        if rebuild:
            present = _as_first_read(manifest, present)
            manifest = _start_over(run, transaction, present, drop_missing)
        for name in withdrawn:
            _withdraw(manifest, present, name)
        update_days(
            run, transaction, manifest, present, lambda day, _: (first or day) <= day <= (until or day), progress
        )


def ingest_late_rows(run: Run) -> None:
    """Take in the orders and events that came too late for their night, so that no label is made without them."""
    manifest = run.manifest()
    waiting = {day for entry in manifest.files.values() for day in entry.waiting()}
    if late := waiting & manifest.dated().keys():
        with run.step("Taking in late rows") as progress, begin_transaction(run.warehouse) as transaction:
            update_days(run, transaction, manifest, {}, lambda day, _: day in late, progress)


def update_days(
    run: Run,
    transaction: Transaction,
    manifest: Manifest,
    present: dict[str, LogFile],
    wanted: Wanted,
    progress: Callable[[str], None],
) -> Intake:
    """Stage all that new and changed files mean for the wanted days, and for the sessions around them."""
    check_settings(run.site, manifest)
    check_days_are_stored(run.warehouse, manifest)
    manifest.built_with = _built_with(run.site)
    if present:
        progress(f"Checking {len(present):,} files")
    intake = ingest(run, transaction, manifest, present, lambda day, entry: day == UNDATED or wanted(day, entry))

    # The events keep the site's own names, so changed events or outcomes need only a recount.
    mappings = str(event_mappings(run.site))
    days = intake.days | (set() if manifest.mapping == mappings else set(manifest.days))
    manifest.mapping = mappings
    if days - {UNDATED}:
        progress("Finding the sessions")
    summarise_days(run, transaction, manifest, days)
    transaction.put(MANIFEST, manifest)
    _account(run, manifest, intake.days)
    return intake


def check_settings(site: Site, manifest: Manifest) -> None:
    now = _built_with(site)
    if changed := [key for key, value in manifest.built_with.items() if now.get(key) != value]:
        was = listing(f"{key} was {manifest.built_with[key]!r} and is now {now.get(key)!r}" for key in changed)
        raise UserError(
            f"The warehouse was built with other settings: {was}.\n"
            "Change them back, or start over with `intentcast sessionize --rebuild`."
        )


def _built_with(site: Site) -> dict[str, Any]:
    settings = {f"logs.{key}": value for key, value in site.logs.model_dump(exclude={"path", "hash_key"}).items()}
    settings["logs.columns"] = site.logs.columns and site.logs.columns.model_dump(exclude_none=True)
    settings |= {f"sessions.{key}": value for key, value in site.sessions.model_dump().items()}
    if site.logs.hash_key:
        settings["logs.hash_key"] = sha256(site.logs.hash_key.get_secret_value().encode()).hexdigest()[:8]
    else:
        settings["logs.hash_key"] = None
    if site.orders:
        settings["orders"] = site.orders.model_dump(exclude={"path"}, exclude_none=True)
    return settings


def _withdraw(manifest: Manifest, present: dict[str, LogFile], name: str) -> None:
    entries = [entry for entry in manifest.files.values() if entry.name == name]
    if not entries:
        names = {entry.name for entry in manifest.files.values()}
        raise UserError(f'No file "{name}" was read. {suggestion(name, sorted(names))}')
    is_there = any(entry.identity in present for entry in entries)
    if is_there and len(entries) == 1:
        raise UserError(f"{name} is still among the logs, and would be read again. Move it away first.")
    # A file that is still there is read again, so only the rows of its earlier versions go.
    for entry in entries:
        withdraw(entry)


def _as_first_read(manifest: Manifest, present: dict[str, LogFile]) -> dict[str, LogFile]:
    """Unchanged files keep the time of their arrival, though they may have been moved or restored since."""
    arrivals = {(entry.identity, entry.size, entry.modified): entry.arrived for entry in manifest.files.values()}
    return {
        identity: replace(file, arrived=arrivals.get((identity, file.size, file.modified)) or file.arrived)
        for identity, file in present.items()
    }


def _start_over(run: Run, transaction: Transaction, present: dict[str, LogFile], drop_missing: bool) -> Manifest:
    before = run.manifest()
    _check_forgotten_stay_so(run, before)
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
    by_outcome = run.warehouse.of_every_outcome(*EXAMPLES.values(), PURCHASES, REFUNDS)
    for table in (EVENTS, REJECTED, WAITING, SESSIONS, *by_outcome):
        transaction.drop(table, run.warehouse.days(table))
    # Undated rows were carried over from days that `keep_days` dropped, and whose files may be gone.
    for table in (LOGINS, ORDER_EVENTS):
        transaction.drop(table, set(run.warehouse.days(table)) - {UNDATED})
    stage_current_format(run, transaction)
    return Manifest(kept_from=kept_from)


def _check_forgotten_stay_so(run: Run, before: Manifest) -> None:
    def naming(settings: dict[str, Any]) -> dict[str, Any]:
        columns = {"logs": settings.get("logs.columns") or {}}
        if "orders" in settings:
            columns["orders"] = settings["orders"].get("columns", {})
        ids = {name: (table.get("visitor"), table.get("user")) for name, table in columns.items()}
        return ids | {key: settings.get(f"logs.{key}") for key in ("format", "hash_key", "cookie")}

    record, was, now = run.warehouse.root / forgotten.RECORD, naming(before.built_with), naming(_built_with(run.site))
    if record.exists() and any(was[key] != now[key] for key in was.keys() & now):
        raise UserError(
            "The settings give visitors other ids than before, so those who were forgotten would come back.\n"
            f"Change them back. Or erase those people from the raw logs, and then delete {record}."
        )


def _account(run: Run, manifest: Manifest, days: set[date]) -> None:
    """Check the rows counted in the files against those counted in the tables, and print the sum."""
    read = sum(part.rows for entry in manifest.files.values() for day, part in entry.taken.items() if day in days)
    accepted = sum(manifest.days[day].accepted for day in days)
    rejected = sum((Counter(manifest.days[day].rejected) for day in days), Counter())
    if read != accepted + rejected.total():
        raise UserError(
            f"The files gave {read:,} rows for these days, but the tables hold {accepted + rejected.total():,}. "
            "Something else has changed the warehouse.\nRestore it, or run `intentcast sessionize --rebuild`."
        )
    reasons = listing(f"{reason} {count:,}" for reason, count in rejected.most_common())
    say(
        f"  Rows read {read:,} = accepted {accepted:,} + rejected {rejected.total():,}"
        + (f" ({reasons})" if reasons else "" if days else " (nothing is new)")
    )
    record = run.record
    record.rows_read += read
    record.rows_accepted += accepted
    record.rows_rejected = dict(Counter(record.rows_rejected) + rejected)
