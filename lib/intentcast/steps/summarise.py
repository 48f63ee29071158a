"""Stages the tables that follow from a day's events."""

from datetime import date

from pyspark.sql import functions as F

from intentcast.identity.links import first_logins
from intentcast.ingest.file_stats import count_days, count_hourly_visitors
from intentcast.purchases.activity import activity
from intentcast.purchases.tables import stage_purchases
from intentcast.schemas import EVENTS, LOGINS, PURCHASES, REJECTED, SESSIONS, UNDATED
from intentcast.sessions.sessionize import days_affected, days_needed, sessions_of
from intentcast.sources.formats import event_mappings
from intentcast.steps.context import Run
from intentcast.storage.manifest import DayCounts, Manifest
from intentcast.storage.transaction import Transaction


def summarise_days(run: Run, transaction: Transaction, manifest: Manifest, days: set[date]) -> None:
    """Stage what follows from these days' staged events: counts, purchases, logins and the sessions around them."""
    if days:
        spark = run.spark
        counts = count_days(
            transaction.read(spark, EVENTS, days), transaction.read(spark, REJECTED, days), event_mappings(run.site)
        )
        for day, visitors in count_hourly_visitors(transaction.read(spark, EVENTS, days), run.spec.zone).items():
            counts[day].hourly_visitors = visitors
        manifest.days |= {day: counts.get(day, DayCounts()) for day in days}
    dated = days - {UNDATED}
    if changed := dated | stage_purchases(run, transaction, manifest, dated):
        _write_sessions(run, transaction, days_affected(changed) & set(manifest.dated()))
    if dated:
        transaction.write(LOGINS, dated, first_logins(transaction.read(run.spark, EVENTS, dated)))


def _write_sessions(run: Run, transaction: Transaction, days: set[date]) -> None:
    spec = run.spec
    rows = activity(*(transaction.read(run.spark, table, days_needed(days)) for table in (EVENTS, PURCHASES)))
    sessions = sessions_of(rows, spec.mapping, spec.gap, spec.zone).where(F.col("day").isin(*days))
    transaction.write(SESSIONS, days, sessions.hint("rebalance", "day"))
