"""Finds a person's rows in every declared table, and erases them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.identity.person import Person
from intentcast.ingest.forgotten import Eraser, Forgotten
from intentcast.ingest.intake import stage_events
from intentcast.ingest.stored import with_rejected
from intentcast.privacy.identify import already_forgotten, holds_events, identify, is_personal, with_ids
from intentcast.privacy.request import Request
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.segments.id_tables import evaluated_segments, read_id_tables
from intentcast.sources.cleaning import user_id_of
from intentcast.sources.customers import read_contacts
from intentcast.spark import union
from intentcast.storage.declaration import Origin, Table
from intentcast.storage.forgotten_record import EXPECTED, RECORD
from intentcast.storage.tables import EVENTS, REJECTED, WAITING
from intentcast.storage.transaction import Transaction


@dataclass(frozen=True)
class Erasure:
    """The person to erase, and where their rows are."""

    person: Person
    eraser: Eraser
    rows: dict[Table, dict[date, int]]
    """How many rows of theirs each table has on each day, where it has any."""
    unknown_ids: int
    """How many of the ids are in no log."""


def find_rows(run: Run, transaction: Transaction, request: Request) -> Erasure:
    """Return what there is to erase. Raise if the request matches nobody, not even someone already forgotten."""
    person, eraser = identify(run, transaction, request, with_shared=True)
    rows = {}
    for table in run.warehouse.tables():
        if days := _days_to_search(run, table):
            theirs = with_ids(run, table, days).where(_is_theirs(table, person, eraser))
            if by_day := {row.day: row["count"] for row in theirs.groupBy("day").count().collect()}:
                rows[table] = by_day

    is_known = rows or request.customers or already_forgotten(run).knows(request.users, request.devices)
    # A segment can name someone whom only the user's own tables have, so their hashes must be recorded too.
    if not is_known and all(ids.where(eraser.has_their_ids()).isEmpty() for ids in _own_tables(run, transaction)):
        raise UserError(
            "Nothing in the warehouse matches what was given, so nobody was forgotten.\n"
            "Check each id, and whether it is a user's or a visitor's. If their logs are new, read those first."
        )
    unknown = _unknown(run, person.users - request.customers_addresses, person.devices, rows) if rows else 0
    return Erasure(person, eraser, rows, unknown)


def stage_erasure(run: Run, transaction: Transaction, erasure: Erasure) -> None:
    """Blank their rows in the tables that hold the logs, delete them from the others, and remember their hashed ids.

    What is derived from the events is stale afterwards, and must be refreshed in the same transaction.
    """
    rows, eraser = erasure.rows, erasure.eraser
    if days := {*rows.get(EVENTS, ()), *rows.get(REJECTED, ())}:
        stage_events(transaction, days, eraser.erase(with_rejected(run.read(EVENTS, days), run.read(REJECTED, days))))
    if WAITING in rows:
        transaction.write(WAITING, rows[WAITING], eraser.erase(run.read(WAITING, rows[WAITING])))
    for table, by_day in rows.items():
        if table.origin is not Origin.LOGS:
            transaction.write(table, by_day, run.read(table, by_day).where(~_is_theirs(table, erasure.person, eraser)))
    transaction.put(RECORD, run.warehouse.record(RECORD, Forgotten) | eraser.forgotten)
    transaction.file(EXPECTED).write_bytes(b"")


def _own_tables(run: Run, transaction: Transaction) -> Iterator[DataFrame]:
    """Yield `user_id` and `visitor_id` from the customer table, and from each segment's table of ids."""
    if run.site.customers:
        customers = read_contacts(run.spark, run.site, ever=True)
        yield customers.select("user_id", F.lit(None).cast("string").alias("visitor_id"))
    evaluated = evaluated_segments(run.site)
    for name, segment in run.site.all_segments.items():
        with suppress(*([] if name in evaluated else [UserError])):
            yield from read_id_tables(run, transaction, {name: segment}).values()


def _days_to_search(run: Run, table: Table) -> list[date]:
    """Return the days to search. Tables derived from events are rebuilt, so only their `UNDATED` rows are searched."""
    days = run.warehouse.days_with_rows(table) if is_personal(table) else []
    return [day for day in days if day == UNDATED or table.origin is not Origin.EVENTS]


def _is_theirs(table: Table, person: Person, eraser: Eraser) -> Column:
    return eraser.is_theirs() if holds_events(table) else person.is_in(table)


def _unknown(run: Run, users: set[str], devices: set[str], found: dict[Table, dict[date, int]]) -> int:
    """Return how many of their ids no row has."""
    logs = (with_ids(run, table, found.get(table, ())) for table in (EVENTS, REJECTED, WAITING))
    rows = union([one.select("user_id", "visitor_id") for one in logs])
    rows = rows.withColumn("user_id", user_id_of(F.col("user_id")))
    kinds = {"user_id": users, "visitor_id": devices}
    seen = rows.agg(*(F.count_distinct(F.when(F.col(k).isin(sorted(ids)), F.col(k))) for k, ids in kinds.items()))
    return len(users) + len(devices) - sum(seen.collect()[0])
