"""Erases forgotten people from the audience files, and queues their removal from the platforms."""

from collections.abc import Collection
from datetime import date

from pyspark.sql import functions as F

from intentcast.activation import files, owed
from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.owed import Removal, RemovalQueue
from intentcast.identity.person import Person
from intentcast.run import Run
from intentcast.storage.tables import EXPORTED
from intentcast.storage.transaction import Transaction


def uploaded_rows(run: Run, person: Person) -> list[Removal]:
    """Return the person's rows in each destination's latest files, with only the fields that a removal needs."""
    latest = run.warehouse.record(files.RECORD, files.Exports).live()
    rows = run.read(EXPORTED, {one.day for one in latest})
    by_contact = F.col("destination").isin([name for name, one in DESTINATIONS.items() if one.by_contact])
    ids = [F.when(~by_contact, F.col(name)).alias(name) for name in ("visitor_id", "person_id", "user_id")]
    theirs = rows.where(files.of(latest) & person.is_in(EXPORTED)).select(
        "destination", "segment", "key", "removal", *ids
    )
    return [Removal(**row.asDict()) for row in sorted(theirs.distinct().collect(), key=str)]


def erase_from_files(run: Run, transaction: Transaction, days: Collection[date], uploaded: list[Removal]) -> None:
    """Write the files of these nights again from the staged `_exported`, and queue the removal of `uploaded`."""
    record = run.warehouse.record(files.RECORD, files.Exports)
    if not (rewritten := [one for one in record.sent if one.day in days]):
        return
    files.write_files(transaction, transaction.read(run.spark, EXPORTED, days), rewritten)
    # The rewrite also drops earlier removals, which may not have been uploaded yet, so those are pending again.
    earlier = run.warehouse.record(owed.RECORD, RemovalQueue).removals
    pending = [one.model_copy(update={"day": None}) if one.is_in(rewritten) else one for one in earlier]
    RemovalQueue(removals=pending + uploaded).stage(transaction)
