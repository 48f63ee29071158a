"""Writes a night's morning report."""

from collections.abc import Sequence
from datetime import date, timedelta

from intentcast.activation.files import ExportedFile
from intentcast.features.store import FeatureStore
from intentcast.ingest.feed_checks import check_day
from intentcast.monitoring.observe import observe, read_nights
from intentcast.purchases.tables import purchase_totals
from intentcast.purchases.totals import DayTotals
from intentcast.reporting.morning import CHARTED_NIGHTS, REPORTS, Morning
from intentcast.run import Run
from intentcast.storage.transaction import Transaction


def stage_report(
    run: Run,
    transaction: Transaction,
    store: FeatureStore,
    day: date,
    sent: Sequence[ExportedFile],
    warnings: Sequence[str],
) -> str:
    """Write the report for `day` in `transaction`, and return its path relative to the warehouse."""
    manifest, nights, path = run.manifest(), read_nights(run, day), f"{REPORTS}/{day}.html"
    with run.stage(f"Writing the report for {day}"):
        feed = {n: counts for n, counts in manifest.dated(day).items() if n > day - timedelta(days=CHARTED_NIGHTS)}
        health = check_day(manifest, day, run.site.nightly, run.spec.lookback_days)
        purchases = purchase_totals(run).days.get(day, DayTotals()).purchases
        morning = Morning(
            run.site, day, nights, observe(run, transaction, store, nights), feed, purchases, health, sent, warnings
        )
        transaction.file(path).write_text(morning.html(), encoding="utf-8")
    return path
