"""Checks, without Spark, that every day in the manifest is still in the tables."""

from collections import Counter
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from intentcast.storage.declaration import Origin
from intentcast.storage.integrity import check_contents, damage_error
from intentcast.storage.manifest import Manifest
from intentcast.storage.tables import EVENTS, REJECTED, TABLES
from intentcast.storage.warehouse import Warehouse, day_folder


def check_days_are_stored(warehouse: Warehouse, manifest: Manifest) -> None:
    """Raise if `events`, `rejected` or a table derived from them has lost a day or a file."""
    read: Counter[date] = Counter()
    for entry in manifest.files.values():
        read.update({day: part.rows for day, part in entry.taken.items()})
    for day, counts in manifest.dated().items():
        if counts.rows != read[day]:
            folder = warehouse.root / day_folder(EVENTS, day)
            raise damage_error(
                folder, f"and its rejected rows add up to {counts.rows:,}, where {read[day]:,} were read"
            )
        rows = {EVENTS.name: counts.accepted, REJECTED.name: counts.rows - counts.accepted}
        for table in (EVENTS, REJECTED, *(one for one in TABLES if one.origin is Origin.EVENTS)):
            if not (folder := warehouse.root / day_folder(table, day)).is_dir():
                raise damage_error(folder, "is missing")
            # Days of format 1 have no list of their files, but the manifest has counted their rows.
            if not check_contents(folder) and table.name in rows:
                found = sum(map(_rows_in, folder.glob("*.parquet")))
                if found != rows[table.name]:
                    raise damage_error(folder, f"has {found:,} rows, where {rows[table.name]:,} were written")


def _rows_in(path: Path) -> int:
    try:
        return int(pq.read_metadata(path).num_rows)
    except (pa.ArrowException, OSError) as error:
        raise damage_error(path, "is damaged") from error
