"""Checks, without Spark, that every day in the manifest is still in the tables."""

from collections import Counter
from datetime import date

from intentcast.storage.declaration import Origin
from intentcast.storage.integrity import damage_error
from intentcast.storage.manifest import Manifest
from intentcast.storage.tables import EVENTS, REJECTED, TABLES
from intentcast.storage.warehouse import Warehouse, day_folder


def check_days_are_stored(warehouse: Warehouse, manifest: Manifest) -> None:
    """Raise if `events`, `rejected` or a table derived from them has lost a day, a file or rows."""
    read: Counter[date] = Counter()
    for entry in manifest.files.values():
        read.update({day: part.rows for day, part in entry.taken.items()})
    days = manifest.dated()
    for day, counts in days.items():
        if counts.rows != read[day]:
            folder = warehouse.root / day_folder(EVENTS, day)
            raise damage_error(
                folder, f"and its rejected rows add up to {counts.rows:,}, where {read[day]:,} were read"
            )
    for table in (EVENTS, REJECTED, *(one for one in TABLES if one.origin is Origin.EVENTS)):
        if missing := days.keys() - warehouse.days(table):
            raise damage_error(warehouse.root / day_folder(table, min(missing)), "is missing")
        warehouse.check(table, days)
    # A log that was created from the folders lists whatever they held.
    for day, counts in days.items():
        for table, written in ((EVENTS, counts.accepted), (REJECTED, counts.rows - counts.accepted)):
            if (found := warehouse.count_rows(table, [day])) != written:
                folder = warehouse.root / day_folder(table, day)
                raise damage_error(folder, f"has {found:,} rows, where {written:,} were written")
