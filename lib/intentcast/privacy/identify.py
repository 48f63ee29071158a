"""Follows the ids of a request to all of a person's ids, for erasure and for access alike."""

from collections.abc import Collection
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.identity.guests import guest_links, sole_orders
from intentcast.identity.person import Person, find_person
from intentcast.ingest.forgotten import Eraser, Forgotten
from intentcast.ingest.stored import unpacked
from intentcast.privacy.request import Request
from intentcast.run import Run
from intentcast.sources.cleaning import user_id_of
from intentcast.spark import union
from intentcast.storage.declaration import Origin, Table
from intentcast.storage.forgotten_record import RECORD
from intentcast.storage.tables import EVENTS, LOGINS, ORDER_EVENTS, REJECTED, WAITING
from intentcast.storage.transaction import Transaction


def identify(run: Run, transaction: Transaction, request: Request, with_shared: bool) -> tuple[Person, Eraser]:
    """Follow the ids through logins, and through the orders that guests placed.

    The `Eraser` matches their rows of the logs. With `with_shared`, so it does the logged-out rows of a shared device.
    """

    def read(tables: tuple[Table, ...], *columns: str) -> DataFrame:
        rows = union([with_ids(run, table).select("visitor_id", "user_id", *columns) for table in tables])
        return rows.withColumn("user_id", user_id_of(F.col("user_id")))

    logins = read((LOGINS, REJECTED, WAITING))
    copies = read((EVENTS, REJECTED, WAITING), "order_id", "event", "offline", "time", "value")
    copies = transaction.checkpoint(copies.where(F.col("order_id").isNotNull()))
    links = transaction.checkpoint(logins.dropna().distinct().unionByName(guest_links(copies, logins)))
    person = find_person(links, request.users | request.customers | request.customers_addresses, request.devices)
    eraser = Eraser(Forgotten(), run.warehouse.identity.hash_key).adding(
        user_ids=person.users, devices=person.devices, shared=person.shared if with_shared else ()
    )
    return person, eraser.adding(orders=sole_orders(copies, eraser.is_theirs()))


def already_forgotten(run: Run) -> Eraser:
    """Return the eraser of everyone who has been forgotten so far."""
    return Eraser(run.warehouse.record(RECORD, Forgotten), run.warehouse.identity.hash_key)


def is_personal(table: Table) -> bool:
    """Return whether a table's rows are about people."""
    return bool(table.id_columns) or table.origin is Origin.LOGS


def holds_events(table: Table) -> bool:
    """Return whether a table's rows, as `with_ids` reads them, have the fields of an event."""
    return table.origin is Origin.LOGS or table is ORDER_EVENTS


def with_ids(run: Run, table: Table, days: Collection[date] | None = None) -> DataFrame:
    """Return a table's rows with their ids as columns, which `rejected` keeps inside its JSON."""
    rows = run.read(table, days)
    return unpacked(rows) if table is REJECTED else rows
