"""Decides whether a day's logs are complete enough to publish."""

from collections.abc import Callable
from datetime import date, timedelta

from pyspark.sql import DataFrame

from intentcast.errors import UserError
from intentcast.ingest.feed_checks import check_day, covered_days, delivered_days
from intentcast.ingest.file_stats import unreadable_example
from intentcast.ingest.usable_days import usable_days
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.storage.manifest import Manifest
from intentcast.storage.tables import REJECTED


def check_is_kept(run: Run, day: date) -> None:
    """Raise if `keep_days` has dropped the day."""
    if run.manifest().is_expired(day):
        raise UserError(
            f"The days before {run.manifest().kept_from} were dropped by keep_days under [warehouse].\n"
            "To bring them back, raise it and run `intentcast sessionize --rebuild`."
        )


def check_feed(
    run: Run, manifest: Manifest, day: date, accept: bool, read: Callable[..., DataFrame], loose_rows: int = 0
) -> None:
    """Raise if the day's feed looks broken, unless `accept` is set, and warn of lesser faults.

    `read` returns the tables as `manifest` describes them, whether they are committed or still staged.
    """
    health = check_day(manifest, day, run.site.nightly, run.spec.lookback_days, loose_rows)
    if health.stops and not accept:
        # A stopped night stores no rejected rows to inspect, so the message gives an example.
        if health.too_unreadable:
            health.stops += unreadable_example(read(run.spark, REJECTED, [day, UNDATED]), manifest, day)
        raise UserError(
            f"The feed for {day} looks broken, so nothing was published. {' '.join(health.stops)}\n"
            "Fix the logs and run again, or add --accept if the day really was like this."
        )
    for text in (*(f"Accepted for {day}: {stop}" for stop in health.stops), *health.warnings):
        run.warn(text)
    for outcome in run.site.outcomes:
        for stop in check_day(manifest.of(outcome), day, run.site.nightly, 1, loose_rows).stops:
            if stop not in health.stops:
                run.of(outcome).warn(f"{stop} Check its tag. Its models will not learn from {day}.")


def day_to_publish(run: Run, until: date | None, accept: bool) -> date:
    """Return the last complete day, since an export often ends in mid-day. A requested day is never skipped."""
    last_usable, manifest = usable_days(run, until)[-1], run.manifest()
    newest = covered_days(manifest, min(until or date.max, run.today - timedelta(days=1)))[-1]
    if until and until < run.today and until in delivered_days(manifest, run.site.nightly, until):
        newest = until
    # A day whose purchases may be incomplete gives no labels, but can be published.
    if newest != last_usable and (
        accept or newest == until or not check_day(manifest, newest, run.site.nightly, 1).stops
    ):
        check_feed(run, manifest, newest, accept, run.warehouse.read)
        return newest
    if newest != last_usable:
        stops = " ".join(check_day(manifest, newest, run.site.nightly, 1).stops)
        run.warn(f"Publishing {last_usable}, because {newest} looks incomplete. {stops} Add --accept to publish it.")
    for text in check_day(manifest, last_usable, run.site.nightly, run.spec.lookback_days).warnings:
        run.warn(text)
    return last_usable
