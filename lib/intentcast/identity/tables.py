"""Keeps the `logins` table up to date."""

from collections.abc import Collection
from datetime import date

from intentcast.identity.links import first_logins
from intentcast.run import Run
from intentcast.storage.tables import EVENTS, LOGINS
from intentcast.storage.transaction import Transaction


def refresh_logins(run: Run, transaction: Transaction, days: Collection[date]) -> None:
    """Rebuild `logins` for those of `days` that are stale, in `transaction`."""
    with transaction.rebuilding(LOGINS, run.site, days) as stale:
        if stale:
            transaction.write(LOGINS, stale, first_logins(transaction.read(run.spark, EVENTS, stale)))
