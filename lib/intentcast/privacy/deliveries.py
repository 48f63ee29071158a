"""Says whether a member of a segment is in each file that was exported of it on a night, and if not, why."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from pyspark.sql import functions as F

from intentcast.activation import files
from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.exports import export_rows
from intentcast.activation.files import ExportedFile
from intentcast.activation.reach import SHARED_MAILBOX
from intentcast.errors import UserError
from intentcast.features.store import FeatureStore
from intentcast.run import Run
from intentcast.storage.tables import EXPORTED
from intentcast.storage.transaction import Transaction

_KEY = ("destination", "segment", "person_id")

Member = tuple[str, str]
"""A `person_id` and a segment that they are in."""


@dataclass(frozen=True)
class Delivery:
    """Whether a destination's file of one segment and night has the person."""

    destination: str
    is_exported: bool
    why_not: str = ""


def deliveries(
    run: Run, transaction: Transaction, day: date, members: Collection[Member]
) -> dict[Member, list[Delivery]]:
    """Return each member's deliveries. There are none for a segment that was not exported."""
    record, segments = run.warehouse.record(files.RECORD, files.Exports), {segment for _, segment in members}
    if not (sent := [one for one in record.sent if one.day == day and one.segment in segments]):
        return {}
    theirs = F.col("person_id").isin([person_id for person_id, _ in members])
    rows = run.read(EXPORTED, [day]).where(theirs & ~F.col("removed"))
    exported = {tuple(row) for row in rows.select(*_KEY).collect()}
    wanted = [(person_id, one) for person_id, segment in members for one in sent if one.segment == segment]

    # The cause is not stored, so the rows of the files that lack them are built again.
    lacking = {one.destination for person_id, one in wanted if (*one.key, person_id) not in exported}
    causes = {}
    if to := sorted(name for name in lacking if run.site.customers or not DESTINATIONS[name].by_contact):
        # An export reads the segments' tables of ids. If one is gone, evaluating the night has already warned of it.
        with suppress(UserError):
            rows = export_rows(run, transaction, FeatureStore(run, transaction, day), day, to, sorted(segments))
            why = rows.where(theirs).groupBy(*_KEY).agg(F.min(F.coalesce("left_out", F.lit(""))))
            causes = {tuple(key): cause for *key, cause in why.collect()}

    found: dict[Member, list[Delivery]] = {}
    for person_id, one in wanted:
        is_exported = (*one.key, person_id) in exported
        why_not = "" if is_exported else _why_not(one, causes.get((*one.key, person_id)))
        found.setdefault((person_id, one.segment), []).append(Delivery(one.destination, is_exported, why_not))
    return found


def _why_not(file: ExportedFile, cause: str | None) -> str:
    """`cause` is what an export would leave them out for today."""
    if cause and cause in file.left_out:
        # That cause would tell the person of another customer's arm or consent.
        return "a rule on shared mailboxes" if cause == SHARED_MAILBOX else cause
    if file.needed:
        return f"the list had {file.people:,} of the {file.needed:,} people that it needs"
    return "unknown, since the consent, the contact details or the settings have changed after the export"
