"""Changes several days of several tables atomically.

Everything is first written to a staging folder. Committing writes a journal of the renames to come and then
makes them. A run killed before the journal has changed nothing; after it, the next run finishes the renames.
"""

import json
import os
import shutil
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import pyarrow.parquet as pq
from pydantic import BaseModel
from pyspark.sql import DataFrame, SparkSession

from intentcast.config.site import Site
from intentcast.spark import literal_path, spark_schema
from intentcast.storage.declaration import Dataset, Table
from intentcast.storage.integrity import list_contents
from intentcast.storage.state import STATE, Parameters, State, signatures, stale_days
from intentcast.storage.warehouse import EMPTY, Record, Warehouse, day_folder, read_folders, spark_uri

STAGING = "_staging"
_JOURNAL = "journal.json"


class Transaction:
    """Threads may share one, as long as each writes tables of its own."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._root = warehouse.root
        self._staging = warehouse.root / STAGING
        self._new = self._staging / "new"
        self._replaced: list[Path] = []
        self._dropped: list[Path] = []
        self._checkpoints: list[DataFrame] = []
        self._state = warehouse.record(STATE, State)
        self._state_before = self._state.model_copy(deep=True)
        self._state_lock = Lock()
        self._new.mkdir(parents=True)

    def scratch(self) -> Path:
        """Return a path for temporary files, which are deleted when the transaction ends."""
        return self._staging / uuid4().hex

    def checkpoint(self, rows: DataFrame) -> DataFrame:
        """Write the rows to temporary files and return them from there, so that they are computed only once."""
        if any(rows is other for other in self._checkpoints):
            return rows
        uri = spark_uri(self.scratch())
        rows.write.parquet(uri)
        self._checkpoints.append(rows.sparkSession.read.schema(rows.schema).parquet(literal_path(uri)))
        return self._checkpoints[-1]

    def write(self, table: Table, days: Iterable[date], rows: DataFrame) -> None:
        """Make `rows` the whole of these days. A day without rows gets a file of no rows."""
        written = self.scratch()
        _declared(table, rows).write.partitionBy("day").parquet(spark_uri(written))
        self._stage(table, days, written, "")

    def write_parts(self, column: str, parts: Mapping[Any, tuple[Table, Iterable[date]]], rows: DataFrame) -> None:
        """`write` several tables that have the same columns in one pass. A row's value in `column` names its part."""
        written, (first, _) = self.scratch(), next(iter(parts.values()))
        _declared(first, rows, column).write.partitionBy("day", column).parquet(spark_uri(written))
        for value, (table, days) in parts.items():
            self._stage(table, days, written, f"{column}={value}")

    def write_empty(self, table: Table, days: Iterable[date]) -> None:
        """Make these days present but empty, without Spark."""
        self._stage(table, days, self.scratch(), "")

    def write_unmarked(self, table: Table, days: Iterable[date], rows: DataFrame, mark: str) -> DataFrame:
        """`write` for the rows whose column `mark` is null. Return the others, checkpointed in the same pass."""
        written, rows = self.scratch(), _declared(table, rows, mark)
        rows.write.partitionBy("day", mark).parquet(spark_uri(written))
        self._stage(table, days, written, f"{mark}=__HIVE_DEFAULT_PARTITION__")
        return rows.sparkSession.read.schema(rows.schema).parquet(literal_path(spark_uri(written)))

    def _stage(self, table: Table, days: Iterable[date], written: Path, below: str) -> None:
        """Take each day's files from where Spark has written them."""
        (self._new / table.name).mkdir(exist_ok=True)
        changed = []
        for day in days:
            folder = day_folder(table, day)
            files = written / folder.name / below
            if not files.exists():
                files.mkdir(parents=True)
                pq.write_table(table.columns.empty_table(), files / EMPTY)
            if self._has_rows(table, day) or not (files / EMPTY).exists():
                changed.append(day)
            list_contents(files)
            files.rename(self._new / folder)
            self._replaced.append(folder)
        self.mark_changed(table, changed)
        if stray := sorted(folder.name for folder in written.glob("day=*") if (folder / below).exists()):
            raise ValueError(f"{table.name}: rows for {stray}, which are not among the days being written")

    def drop(self, table: Table, days: Iterable[date]) -> None:
        days = list(days)
        self.mark_changed(table, [day for day in days if self._has_rows(table, day)])
        self._dropped += [day_folder(table, day) for day in days]

    def mark_changed(self, dataset: Dataset, days: Collection[date]) -> None:
        """Make stale whatever is derived from these days. Writing or dropping a day does this by itself."""
        if days:
            with self._state_lock:
                self._state.mark_changed(dataset, days)

    @contextmanager
    def expiring(self, kept_from: date) -> Iterator[None]:
        """Enclose the writes that drop the days before `kept_from`, or carry their rows over. Nothing goes stale."""
        before = self._state.model_copy(deep=True)
        yield
        self._state = before
        self._state.expire(kept_from)

    @contextmanager
    def rebuilding(
        self,
        dataset: Dataset,
        site: Site,
        days: Iterable[date],
        parameters: Parameters = None,
        stored: Container[date] | None = None,
    ) -> Iterator[list[date]]:
        """Yield those of `days` that are stale or missing, and record them as built when the block ends.

        A dataset that is not a table gives the days that it has as `stored`.
        """
        wanted = signatures(dataset, site, days, parameters)
        if isinstance(dataset, Table):
            stored = {day for day in wanted if self.has(dataset, day)}
        missing = {day for day in wanted if day not in (stored or ())}
        with self._state_lock:
            stale = sorted(missing.union(stale_days(dataset, site, self._state, wanted)))
        yield stale
        if stale:
            with self._state_lock:
                self._state.mark_built(dataset, {day: wanted[day] for day in stale})

    def remove(self, name: Path) -> None:
        """A file or folder, by its path in the warehouse."""
        self._dropped.append(name)

    def file(self, name: Path | str) -> Path:
        """Where to write what is to become this file of the warehouse."""
        if Path(name) not in self._replaced:
            self._replaced.append(Path(name))
        (self._new / name).parent.mkdir(parents=True, exist_ok=True)
        return self._new / name

    def put(self, name: str, record: BaseModel) -> None:
        self.file(name).write_text(record.model_dump_json(), encoding="utf-8")

    def record(self, name: str, kind: type[Record]) -> Record:
        """Return a JSON record as it will be once this is committed."""
        return Warehouse(self._new if (self._new / name).exists() else self._root).record(name, kind)

    def read(self, spark: SparkSession, table: Table, days: Iterable[date]) -> DataFrame:
        """The days as they will be once this is committed."""
        return read_folders(spark, table, [folder for day in sorted(days) if (folder := self._folder(table, day))])

    def has(self, table: Table, day: date) -> bool:
        """Return whether the table will have this day once the transaction is committed."""
        return self._folder(table, day) is not None

    def _has_rows(self, table: Table, day: date) -> bool:
        folder = self._folder(table, day)
        return folder is not None and not (folder / EMPTY).exists()

    def _folder(self, table: Table, day: date) -> Path | None:
        folder = day_folder(table, day)
        if (self._new / folder).exists():
            return self._new / folder
        return self._root / folder if (self._root / folder).exists() and folder not in self._dropped else None

    def _write_journal(self) -> None:
        if self._state != self._state_before:
            self.put(STATE, self._state)
        journal = {
            "dropped": [str(path) for path in self._dropped if path not in self._replaced],
            "replaced": [str(path) for path in self._replaced],
        }
        for path in self._new.rglob("*"):
            _flush(path)
        write_atomically(self._staging / _JOURNAL, json.dumps(journal).encode())


def _declared(table: Table, rows: DataFrame, *others: str) -> DataFrame:
    declared = spark_schema(table.columns)
    rows = rows.select(*declared.names, "day", *others)
    types = dict(rows.dtypes)
    if wrong := [field.name for field in declared if field.dataType.simpleString() != types[field.name]]:
        raise TypeError(f"{table.name}: {wrong} do not have their declared types")
    return rows


@contextmanager
def begin_transaction(warehouse: Warehouse) -> Iterator[Transaction]:
    """Commit the transaction if the block ends without an error, and discard it otherwise."""
    transaction = Transaction(warehouse)
    try:
        yield transaction
        transaction._write_journal()
    finally:
        recover(warehouse)


def recover(warehouse: Warehouse) -> None:
    """Finish the staged transaction if it was committed, and clear the staging folder. Safe to repeat."""
    staging = warehouse.root / STAGING
    if (staging / _JOURNAL).exists():
        journal = json.loads((staging / _JOURNAL).read_text())
        for name in journal["dropped"] + journal["replaced"]:
            new, place = staging / "new" / name, warehouse.root / name
            if (place.is_dir() and new.exists()) or (place.exists() and name in journal["dropped"]):
                place.rename(staging / uuid4().hex)
            if new.exists():
                place.parent.mkdir(parents=True, exist_ok=True)
                new.replace(place)
        (staging / _JOURNAL).unlink()
    if staging.exists():
        shutil.rmtree(staging)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that it is either absent or complete."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(content)
    _flush(draft)
    draft.replace(path)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
