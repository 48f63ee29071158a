"""`nightly`: ingests the new logs, checks the feed, and publishes the day."""

from datetime import date, timedelta

from intentcast.activation.exports import check_not_exported, stage_exports
from intentcast.concurrency import concurrently
from intentcast.config.tracking import check_has_registry
from intentcast.errors import UserError, listing
from intentcast.features.popularity import refresh_popularity
from intentcast.features.store import FeatureStore
from intentcast.ingest.inputs import days_of_a_night, present_files
from intentcast.ingest.publishable import check_feed, check_is_kept
from intentcast.ingest.usable_days import usable_days
from intentcast.monitoring.night_record import served_models, stage_night_record
from intentcast.privacy.retention import drop_old_days
from intentcast.registry.champions import lacks_a_model, serving_versions
from intentcast.reporting.night_report import stage_report
from intentcast.results import ExportResult, NightResult
from intentcast.run import Run
from intentcast.scoring.day import score_day
from intentcast.scoring.tables import stage_scores
from intentcast.segments.day import segment_day
from intentcast.segments.tables import stage_segments
from intentcast.steps.sessionize import update_days
from intentcast.storage.manifest import FileEntry
from intentcast.storage.permissions import EXPORTS


def nightly(
    run: Run, day: date | None = None, first: date | None = None, accept: bool = False, force: bool = False
) -> NightResult:
    """Publish each day from `first` to `day`, which is yesterday by default. Return the last one's result."""
    check_has_registry(run.site)
    last = day or run.today - timedelta(days=1)
    first = first or last
    if last >= run.today:
        raise UserError(f"{last} is not over in {run.site.logs.timezone}. Give an earlier --day.")
    if first > last:
        raise UserError(f"--from {first} is after the last night, {last}. Give an earlier one, or a later --day.")
    nights = [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
    for night in nights:
        check_is_kept(run, night)
        if not force:
            check_not_exported(run, night)
    for night in nights:
        earlier_warnings = len(run.record.warnings)
        ingest_night(run, night, accept)
        for one in run.outcomes.values():
            if lacks_a_model(one):
                usable_days(one, night)
        result = publish(run, night, earlier_warnings)
    return result


def ingest_night(run: Run, day: date, accept: bool = False) -> None:
    """Ingest the logs up to `day`. A feed that fails its check commits nothing, so a bad file can just be replaced."""
    manifest, oldest = run.manifest(), day - timedelta(days=run.site.nightly.late_days)
    built, present = set(manifest.days), present_files(run, days_of_a_night(manifest, oldest, day))

    def wanted(other: date, file: FileEntry) -> bool:
        # Rows that were deleted from a table leave as soon as that is seen, however old they are.
        return other <= day and (other >= oldest or other not in built or file.has_lost_rows(other))

    with run.stage(f"Reading the logs for {day}") as report, run.transaction() as transaction:
        intake = update_days(run, transaction, manifest, present, wanted, report)
        check_feed(run, manifest, day, accept, transaction.read, intake.loose_rows)

    if late := {other: rows for other, rows in sorted(intake.waiting.items()) if other < oldest}:
        run.warn(
            f"Rows for days before {oldest} are new or changed, and were left out: "
            f"{listing((f'{rows:,} on {other}' for other, rows in late.items()), 5)}. "
            f"`intentcast sessionize --from {min(late)} --until {max(late)}` takes them in, and so does `train`."
        )


def publish(run: Run, day: date, earlier_warnings: int = 0) -> NightResult:
    """Commit a day's scores and segments together, and then its exports and its report.

    The run's warnings from the index `earlier_warnings` on are this night's, and go into its report.
    """
    versions = serving_versions(run, day)
    refresh_popularity(run)
    with run.stage(f"Scoring {day}") as report, run.transaction() as transaction:
        scored = score_day(run, transaction, day, versions)
        report("Segments")
        chosen = segment_day(run, transaction, scored)
        report("Reasons")
        sizes, served, _ = concurrently(
            lambda: stage_segments(run, transaction, scored, chosen),
            lambda: served_models(scored),
            lambda: stage_scores(run, transaction, scored),
        )
        stage_night_record(run, transaction, day, sizes, served)

    try:
        with run.transaction() as transaction:
            store = FeatureStore(run, transaction, day)
            sent = stage_exports(run, transaction, store, day) if run.site.export.nightly else []
            page = stage_report(run, transaction, store, day, sent, run.record.warnings[earlier_warnings:])
    except UserError as error:
        with run.transaction() as transaction:
            warnings = [*run.record.warnings[earlier_warnings:], f"No export: {error}"]
            stage_report(run, transaction, FeatureStore(run, transaction, day), day, [], warnings)
        raise UserError(f"{day} was published but not exported. {error}") from error
    finally:
        drop_old_days(run, day)

    root, warnings = run.warehouse.root, run.record.warnings[earlier_warnings:]
    if sent:
        run.deliver(ExportResult(day, root / EXPORTS / str(day), sent))
    models = scored.versions_by_name()
    return run.deliver(NightResult(day, sizes, run.site.enabled_segments, models, root / page, sent, warnings))
