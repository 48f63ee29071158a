"""Keeps the `sessions` table up to date."""

from collections.abc import Collection
from datetime import date

from pyspark.sql import functions as F

from intentcast.purchases.activity import activity
from intentcast.run import Run
from intentcast.sessions.sessionize import days_needed, sessions_of
from intentcast.storage.tables import EVENTS, PURCHASES, SESSIONS
from intentcast.storage.transaction import Transaction


def refresh_sessions(run: Run, transaction: Transaction, days: Collection[date]) -> None:
    """Rebuild `sessions` for those of `days` that are stale, in `transaction`."""
    with transaction.rebuilding(SESSIONS, run.site, days) as stale:
        if stale:
            rows = activity(*(transaction.read(run.spark, table, days_needed(stale)) for table in (EVENTS, PURCHASES)))
            sessions = sessions_of(rows, run.spec.mapping, run.spec.gap, run.spec.zone)
            transaction.write(SESSIONS, stale, sessions.where(F.col("day").isin(stale)).hint("rebalance", "day"))
