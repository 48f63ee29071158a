"""`nightly`: takes in the new logs, checks the feed, and publishes the day."""

from collections.abc import Callable
from datetime import date, timedelta

from pyspark.sql import DataFrame

from intentcast.errors import UserError, listing
from intentcast.ingest.feed_checks import check_day
from intentcast.ingest.file_stats import unreadable_example
from intentcast.ingest.intake import present_files
from intentcast.ingest.usable_days import usable_days
from intentcast.schemas import REJECTED, UNDATED, Target
from intentcast.steps.context import Run
from intentcast.steps.publish import check_is_kept, check_not_exported, publish
from intentcast.steps.sessionize import update_days
from intentcast.storage.manifest import FileEntry, Manifest
from intentcast.storage.transaction import begin_transaction


def nightly(
    run: Run, day: date | None = None, first: date | None = None, accept: bool = False, force: bool = False
) -> None:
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
            if any(one.registry.champion(target) is None for target in Target):
                usable_days(one, night)
        publish(run, night, earlier_warnings)


def ingest_night(run: Run, day: date, accept: bool = False) -> None:
    """A night that is stopped keeps nothing, so a bad file can simply be replaced or removed."""
    manifest, present = run.manifest(), present_files(run)
    built, oldest = set(manifest.days), day - timedelta(days=run.site.nightly.late_days)

    def wanted(other: date, file: FileEntry) -> bool:
        # What a Delta table has given up leaves at once, however old it is.
        has_left_its_table = bool(file.delta_table) and not file.holds
        return other <= day and (other >= oldest or other not in built or has_left_its_table)

    with run.step(f"Reading the logs for {day}") as progress, begin_transaction(run.warehouse) as transaction:
        intake = update_days(run, transaction, manifest, present, wanted, progress)
        check_feed(run, manifest, day, accept, transaction.read, intake.loose_rows)

    if late := {other: rows for other, rows in sorted(intake.waiting.items()) if other < oldest}:
        run.warn(
            f"Rows for days before {oldest} are new or changed, and were left out: "
            f"{listing((f'{rows:,} on {other}' for other, rows in late.items()), 5)}. "
            f"`intentcast sessionize --from {min(late)} --until {max(late)}` takes them in, and so does `train`."
        )


def check_feed(
    run: Run, manifest: Manifest, day: date, accept: bool, read: Callable[..., DataFrame], loose_rows: int = 0
) -> None:
    """`read` gives the tables as `manifest` describes them, whether they are committed or still staged."""
    health = check_day(manifest, day, run.site.nightly, run.spec.lookback_days, loose_rows)
    if health.stops and not accept:
        # A stopped night keeps no rejected rows to look at, so the message gives a place to start.
        if health.too_unreadable:
            health.stops += unreadable_example(read(run.spark, REJECTED, [day, UNDATED]), manifest, day)
        raise UserError(
            f"The feed for {day} looks broken, so nothing was published. {' '.join(health.stops)}\n"
            "Mend the logs and run again, or add --accept if the day really was like this."
        )
    for text in (*(f"Accepted for {day}: {stop}" for stop in health.stops), *health.warnings):
        run.warn(text)
    for outcome in run.site.outcomes:
        for stop in check_day(manifest.of(outcome), day, run.site.nightly, 1, loose_rows).stops:
            if stop not in health.stops:
                run.of(outcome).warn(f"{stop} Check its tag. Its models will not learn from {day}.")
