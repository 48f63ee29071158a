"""`sessionize`: from log files to `events`, `rejected`, `purchases`, `logins` and `sessions`."""

from collections.abc import Callable, Sequence
from datetime import date

from intentcast.derived import refresh_derived
from intentcast.errors import UserError
from intentcast.ingest.day_counts import reconcile
from intentcast.ingest.deliveries import files_to_read, follow_snapshots
from intentcast.ingest.inputs import present_files, present_slices
from intentcast.ingest.intake import Intake, Wanted, ingest
from intentcast.ingest.rebuild import drop_carried_copies, start_over, with_first_arrivals, withdraw_by_name
from intentcast.ingest.settings import check_settings, ingest_settings
from intentcast.migration import stage_current_format
from intentcast.results import SessionizeResult
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sources.files import LogFile
from intentcast.storage.completeness import check_days_are_stored
from intentcast.storage.manifest import Manifest
from intentcast.storage.transaction import Transaction


def sessionize(
    run: Run,
    first: date | None = None,
    until: date | None = None,
    rebuild: bool = False,
    drop_missing: bool = False,
    withdrawn: Sequence[str] = (),
) -> SessionizeResult:
    """Ingest new and changed files for the days from `first` to `until`, and return the counts of their rows."""
    if first and until and first > until:
        raise UserError(f"--from {first} is after --until {until}. Swap them.")
    present = present_files(run)
    with run.stage("Reading the logs") as report, run.transaction() as transaction:
        manifest = run.manifest()
        if rebuild:
            present = with_first_arrivals(manifest, present)
            manifest = start_over(run, transaction, present, drop_missing)
            stage_current_format(run, transaction)
        for name in withdrawn:
            withdraw_by_name(manifest, present, name)
        intake = update_days(
            run, transaction, manifest, present, lambda day, _: (first or day) <= day <= (until or day), report
        )
    record, days = run.record, sorted(intake.days - {UNDATED})
    return run.deliver(SessionizeResult(days, record.rows_read, record.rows_accepted, record.rows_rejected))


def catch_up(run: Run) -> None:
    """Ingest the rows that came too late for their night, so that no label lacks them, and rebuild what is stale.

    A night reads only the latest days of a table, so here the older ones are compared too.
    """
    manifest = run.manifest()
    built, slices = manifest.dated().keys(), present_slices(run) if manifest.days else {}
    follow_snapshots(manifest, slices)
    if files_to_read(manifest, slices) or any(entry.waiting() & built for entry in manifest.files.values()):
        with run.stage("Ingesting late rows") as report, run.transaction() as transaction:
            update_days(run, transaction, manifest, slices, lambda day, _: day in built, report)
    elif manifest.days:
        check_settings(run.site, manifest)
        check_days_are_stored(run.warehouse, manifest)
        with run.transaction() as transaction:
            refresh_derived(run, transaction, manifest)


def update_days(
    run: Run,
    transaction: Transaction,
    manifest: Manifest,
    present: dict[str, LogFile],
    wanted: Wanted,
    report: Callable[[str], None],
) -> Intake:
    """Stage the wanted days of the new and changed files, and all that is derived from them."""
    check_settings(run.site, manifest)
    check_days_are_stored(run.warehouse, manifest)
    manifest.built_with = ingest_settings(run.site)
    if present and not run.site.logs.table:
        report(f"Checking {len(present):,} files")
    intake = ingest(run, transaction, manifest, present, lambda day, entry: day == UNDATED or wanted(day, entry))
    kept_from = run.manifest().kept_from
    if brought_back := [day for day in intake.days if UNDATED < day < kept_from]:
        drop_carried_copies(run, transaction, brought_back)
    if intake.days - {UNDATED}:
        report("Finding the purchases and sessions")
    refresh_derived(run, transaction, manifest)
    reconcile(run, manifest, intake.days)
    return intake
