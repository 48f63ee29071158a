"""Keeps everything that is derived from `events` up to date, in the transaction that changes them."""

from intentcast.concurrency import concurrently
from intentcast.identity.tables import refresh_logins
from intentcast.ingest.day_counts import refresh_day_counts
from intentcast.purchases.tables import refresh_purchases
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sessions.tables import refresh_sessions
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.transaction import Transaction


def refresh_derived(run: Run, transaction: Transaction, manifest: Manifest) -> None:
    """Stage the stale days of the counts, purchases, refunds, sessions and logins, and then the manifest."""
    days = manifest.all_days() - {UNDATED}

    def counts_and_logins() -> None:
        refresh_day_counts(run, transaction, manifest)
        refresh_logins(run, transaction, days)

    def purchases_and_sessions() -> None:
        refresh_purchases(run, transaction, days)
        refresh_sessions(run, transaction, days)

    concurrently(counts_and_logins, purchases_and_sessions)
    transaction.put(MANIFEST, manifest)
