"""One table as a transaction sees it: its committed days, overlaid with those that the transaction has written."""

import io
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from uuid import uuid4

import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from intentcast.locations import files_below, for_each, make_folder
from intentcast.spark import union
from intentcast.storage.declaration import Table
from intentcast.storage.delta import DataFile, count_rows, ensure_log
from intentcast.storage.journal import Journal, TableChange
from intentcast.storage.reading import read_files
from intentcast.storage.warehouse import Warehouse, day_folder


@dataclass(frozen=True)
class _StagedDay:
    written: str
    """The staging folder that one Spark job wrote, relative to the warehouse."""
    folder: str
    """The day's folder below that."""
    files: list[DataFile]
    checksums: list[str]
    """Hadoop's checksum files, by which it detects a damaged file on a local disk."""


class StagedTable:
    def __init__(self, warehouse: Warehouse, table: Table) -> None:
        self._warehouse, self._root, self._table = warehouse, warehouse.root, table
        self._replaced: dict[date, _StagedDay | None] = {}
        self._appended: list[_StagedDay] = []

    def has(self, day: date) -> bool:
        return bool(self._files(day))

    def replace(self, days: Iterable[date], written: str, part: str) -> list[date]:
        """Take each day's files from the folder that Spark has `written`. Return the days whose rows may differ.

        `part` is the partition below each day that belongs to this table, if there are several.
        """
        found: dict[date, dict[str, int]] = defaultdict(dict)
        for path, size in files_below(self._root / written).items():
            day, *partitions, name = path.split("/") if path.startswith("day=") else ("", "")
            if day and "/".join(partitions) == part:
                found[date.fromisoformat(day.removeprefix("day="))][name] = size
        days = sorted(set(days))
        if stray := sorted(map(str, found.keys() - days)):
            raise ValueError(f"{self._table.name}: rows for {stray}, which are not among the days being written")

        def staged(day: date) -> _StagedDay:
            if day not in found:
                return self._one_file(day, f"{written}-empty", f"empty-{uuid4().hex}.parquet", empty.getvalue())
            folder = f"day={day}/{part}".rstrip("/")
            files = [
                DataFile(day, name, size, count_rows(self._root / written / folder / name))
                for name, size in sorted(found[day].items())
                if name.endswith(".parquet")
            ]
            return _StagedDay(written, folder, files, [name for name in found[day] if name.endswith(".crc")])

        empty = io.BytesIO()
        pq.write_table(self._table.columns.empty_table(), empty)
        changed = [day for day in days if day in found or self._has_rows(day)]
        self._replaced.update(zip(days, for_each(self._root, staged, days), strict=True))
        return changed

    def append(self, day: date, written: str, name: str, content: bytes) -> None:
        """Add a file to a day, unless it has one of that name."""
        if all(file.name != name for file in self._files(day)):
            self._appended.append(self._one_file(day, written, name, content))

    def drop(self, days: Iterable[date]) -> list[date]:
        """Remove these days, and return those that had rows."""
        present = [day for day in days if self.has(day)]
        changed = [day for day in present if self._has_rows(day)]
        self._replaced.update(dict.fromkeys(present))
        return changed

    def read(self, spark: SparkSession, days: Iterable[date]) -> DataFrame:
        """Return those of `days` that the table will have."""
        days = set(days)
        paths: dict[str, list[str]] = defaultdict(list)
        for staged in filter(None, map(self._replaced.get, sorted(days))):
            paths[staged.written] += [f"{staged.folder}/{file.name}" for file in staged.files if file.rows != 0]
        parts = [read_files(spark, self._table, self._root / written, some) for written, some in paths.items() if some]
        committed = [day for day in days - self._replaced.keys() if self.has(day)]
        if not parts or any(map(self._has_rows, committed)):
            parts.append(self._warehouse.read(spark, self._table, committed))
        return union(parts)

    def add_to(self, journal: Journal) -> None:
        """Add this table's commit to `journal`, with the files to put in place and those to delete."""
        if not (self._replaced or self._appended):
            return
        table, snapshot = self._table, self._warehouse.snapshot(self._table)
        if snapshot.version is None:
            # Without a log, a reader would see the new files arrive one by one.
            ensure_log(self._root / table.name, table)
        staged = [*filter(None, self._replaced.values()), *self._appended]
        for one in staged:
            place = day_folder(table, one.files[0].day)
            for name in (*(file.name for file in one.files), *one.checksums):
                journal.data_files[f"{place}/{name}"] = f"{one.written}/{one.folder}/{name}"
        added = [file for one in staged for file in one.files]
        journal.tables[table.name] = TableChange(
            sequence=snapshot.sequence + 1, replaced=sorted(self._replaced), added=added
        )
        # Everything in a replaced day's folder goes, whether or not the log lists it, so that `forget` leaves nothing.
        folders = [day_folder(table, day) for day in self._replaced if day in snapshot.days]
        listings = for_each(self._root, lambda folder: files_below(self._root / folder), folders)
        journal.deleted += [f"{one}/{name}" for one, names in zip(folders, listings, strict=True) for name in names]

    def _one_file(self, day: date, written: str, name: str, content: bytes) -> _StagedDay:
        folder = self._root / written / f"day={day}"
        make_folder(folder)
        (folder / name).write_bytes(content)
        rows = pq.read_metadata(io.BytesIO(content)).num_rows
        return _StagedDay(written, folder.name, [DataFile(day, name, len(content), rows)], [])

    def _files(self, day: date) -> list[DataFile]:
        if day not in self._replaced:
            return self._warehouse.snapshot(self._table).days.get(day, [])
        return staged.files if (staged := self._replaced[day]) else []

    def _has_rows(self, day: date) -> bool:
        return any(file.rows != 0 for file in self._files(day))
