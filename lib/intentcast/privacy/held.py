"""Collects all that is held on one person. The tables are found by their declarations, so none can be missed."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.activation import files
from intentcast.errors import UserError
from intentcast.privacy.customer import QueuedRemoval, customer_rows, newest_consent, queued_removals
from intentcast.privacy.identify import is_personal, with_ids
from intentcast.privacy.subject import Subject
from intentcast.run import Run
from intentcast.spark import union
from intentcast.storage.tables import EXPORTED, PURCHASES, REFUNDS

MOST_ROWS = 100_000
"""The most rows that are collected to the driver for one person, over all tables."""

Row = dict[str, Any]
"""A row as JSON has it, with days and times as ISO 8601 texts."""

_AS_JSON = {"ignoreNullFields": "false", "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"}


@dataclass(frozen=True)
class Recipient:
    """A list that they were exported in."""

    destination: str
    segment: str
    nights: list[date]
    """The nights whose list has them. It is empty if only their removal is still stored."""
    is_listed: bool
    """Whether they are in the list that was exported last."""
    files: list[str]
    """The files of the warehouse that name them, including removal files."""


@dataclass(frozen=True)
class Held:
    """All that is held on one person."""

    users: list[str]
    devices: list[str]
    shared_devices: int
    """On how many more devices both they and others have logged in."""
    consent: bool | None
    """Their newest answer, if any."""
    is_forgotten: bool
    tables: dict[str, list[Row]]
    """Their rows in order of time, for each table that has any."""
    customer: list[Row]
    """The columns that Intentcast reads from each version of their row in the customer table."""
    recipients: list[Recipient]
    removals: list[QueuedRemoval]

    @property
    def orders(self) -> list[Row]:
        return self.tables.get(PURCHASES.name, [])

    @property
    def refunds(self) -> list[Row]:
        return self.tables.get(REFUNDS.name, [])


def find_held(run: Run, subject: Subject) -> Held:
    """Return all that is held on the subject. Raise if there is nothing, or more than `MOST_ROWS` rows."""
    tables, customer = held_rows(run, subject), customer_rows(run, subject.person)
    removals = queued_removals(run, subject.person)
    if not (tables or customer or removals):
        raise UserError(
            "This person has been forgotten. Nothing is held on them but keyed hashes of their ids, which turn their "
            "rows away.\nNo file was written."
            if subject.is_forgotten
            else "Nothing is held under this id, so no file was written.\n"
            "Check it, and whether it is a user's or a visitor's. If their logs are new, read those first."
        )
    users = {row.get("user_id") for rows in (*tables.values(), customer) for row in rows}
    return Held(
        users=sorted(filter(None, users)),
        devices=sorted(subject.person.devices),
        shared_devices=len(subject.person.shared),
        consent=newest_consent(run, subject.person),
        is_forgotten=subject.is_forgotten,
        tables=tables,
        customer=customer,
        recipients=_recipients(run, tables.get(EXPORTED.name, [])),
        removals=removals,
    )


def held_rows(run: Run, subject: Subject, most: int = MOST_ROWS) -> dict[str, list[Row]]:
    """Return the subject's rows of every stored table, from one query. Raise if there are more than `most`."""
    warehouse, found = run.warehouse, defaultdict(list)
    tables = [table for table in warehouse.tables() if is_personal(table) and warehouse.days_with_rows(table)]
    theirs = [_as_json(table.name, subject.disclosable(table, with_ids(run, table))) for table in tables]
    rows = union(theirs).limit(most + 1).collect() if theirs else []
    if len(rows) > most:
        raise UserError(
            f"More than {most:,} rows are held under this id, which is too many for one file.\n"
            "Check that it is not a robot's or a test account's. If it is a person's, select their rows with Spark."
        )
    for name, text in rows:
        found[name].append(json.loads(text))
    tables.sort(key=lambda table: (not table.is_public, table.origin.value, table.name))
    return {table.name: sorted(found[table.name], key=_time_order) for table in tables if table.name in found}


def _as_json(name: str, rows: DataFrame) -> DataFrame:
    columns = dict.fromkeys(["day", *rows.columns])
    return rows.select(F.lit(name).alias("table"), F.to_json(F.struct(*columns), _AS_JSON).alias("row"))


def _time_order(row: Row) -> tuple[str, str, str]:
    return row["day"], row.get("time") or row.get("started_at") or row.get("cut") or "", str(row)


def _recipients(run: Run, exported: list[Row]) -> list[Recipient]:
    record, by_list = run.warehouse.record(files.RECORD, files.Exports), defaultdict(set)
    for row in exported:
        by_list[row["destination"], row["segment"]].add((date.fromisoformat(row["day"]), row["removed"]))
    sent, live = {(one.key, one.day): one for one in record.sent}, {(one.key, one.day) for one in record.live()}
    found = []
    for key, entries in sorted(by_list.items()):
        nights = sorted(day for day, removed in entries if not removed)
        paths = [str(sent[key, day].path(removed)) for day, removed in sorted(entries) if (key, day) in sent]
        found.append(Recipient(*key, nights, any((key, day) in live for day in nights), paths))
    return found
