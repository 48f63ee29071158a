"""Changes several days of several tables, and any other files, atomically.

Everything is first written to a staging folder. The transaction commits when the lease's log names its journal. A run
killed before that has changed nothing, and after it the next run finishes the journal.
"""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import PurePath
from threading import Lock
from typing import Any
from uuid import uuid4

from pydantic import BaseModel
from pyspark.sql import DataFrame, SparkSession

from intentcast.config.site import Site
from intentcast.locations import AnyPath, delete_folder, files_below, flush, make_folder, spark_uri, write_file
from intentcast.spark import literal_path, spark_schema
from intentcast.storage.declaration import Dataset, Table
from intentcast.storage.journal import STAGING, Journal, finish, remove_empty_folders
from intentcast.storage.lease import LeaseLost, read_holder
from intentcast.storage.staged_table import StagedTable
from intentcast.storage.state import STATE, Parameters, State, signatures, stale_days
from intentcast.storage.warehouse import Record, Warehouse, read_record


class Transaction:
    """Threads may share one, as long as each writes tables of its own."""

    def __init__(self, warehouse: Warehouse, staging: str) -> None:
        self._warehouse, self._staging = warehouse, staging
        self._tables: dict[str, StagedTable] = {}
        self._files: dict[str, str] = {}
        self._removed: list[str] = []
        self._checkpoints: list[DataFrame] = []
        self._state = warehouse.record(STATE, State)
        self._state_before = self._state.model_copy(deep=True)
        self._state_lock = Lock()

    def scratch(self) -> AnyPath:
        """Return a path for temporary files, which are deleted when the transaction ends."""
        return self._warehouse.root / self._new_folder()

    def checkpoint(self, rows: DataFrame) -> DataFrame:
        """Write the rows to temporary files and return them from there, so that they are computed only once."""
        if any(rows is other for other in self._checkpoints):
            return rows
        uri = spark_uri(self.scratch())
        rows.write.parquet(uri)
        stored = rows.sparkSession.read.schema(rows.schema).parquet(literal_path(uri))
        self._checkpoints.append(stored)
        return stored

    def write(self, table: Table, days: Iterable[date], rows: DataFrame) -> None:
        """Make `rows` the whole of these days. A day without rows gets a file of no rows."""
        self._stage(table, days, self._written(_declared(table, rows)))

    def write_parts(self, column: str, parts: Mapping[Any, tuple[Table, Iterable[date]]], rows: DataFrame) -> None:
        """`write` several tables that have the same columns in one pass. A row's value in `column` names its part."""
        first, _ = next(iter(parts.values()))
        written = self._written(_declared(first, rows, column), column)
        for value, (table, days) in parts.items():
            self._stage(table, days, written, f"{column}={value}")

    def write_empty(self, table: Table, days: Iterable[date]) -> None:
        """Make these days present but empty, without Spark."""
        self._stage(table, days, self._new_folder())

    def write_unmarked(self, table: Table, days: Iterable[date], rows: DataFrame, mark: str) -> DataFrame:
        """`write` for the rows whose column `mark` is null. Return the others, checkpointed in the same pass."""
        rows, unmarked = _declared(table, rows, mark), f"{mark}=__HIVE_DEFAULT_PARTITION__"
        written = self._written(rows, mark)
        self._stage(table, days, written, unmarked)
        stored = rows.sparkSession.read.schema(rows.schema).parquet(
            literal_path(spark_uri(self._warehouse.root / written))
        )
        return stored.where(stored[mark].isNotNull())

    def append(self, table: Table, day: date, name: str, content: bytes) -> None:
        """Add one Parquet file to a day, unless the day has a file of that name. Nothing goes stale."""
        self._table(table).append(day, self._new_folder(), name, content)

    def drop(self, table: Table, days: Iterable[date]) -> None:
        """Remove these days, with their folders."""
        self.mark_changed(table, self._table(table).drop(days))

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

    def remove(self, name: PurePath | str) -> None:
        """Delete a file or a folder, given by its path in the warehouse."""
        self._removed.append(str(name))

    def file(self, name: PurePath | str) -> AnyPath:
        """Return where to write what is to become this file of the warehouse."""
        path = self._warehouse.root / self._files.setdefault(str(name), f"{self._staging}/files/{name}")
        make_folder(path.parent)
        return path

    def put(self, name: str, record: BaseModel) -> None:
        """Write a JSON record."""
        self.file(name).write_bytes(record.model_dump_json().encode())

    def record(self, name: str, kind: type[Record]) -> Record:
        """Return a JSON record as it will be once this is committed."""
        return read_record(self._warehouse.root / self._files.get(name, name), kind)

    def read(self, spark: SparkSession, table: Table, days: Iterable[date]) -> DataFrame:
        """Return the days as they will be once this is committed."""
        return self._table(table).read(spark, days)

    def has(self, table: Table, day: date) -> bool:
        """Return whether the table will have this day once the transaction is committed."""
        return self._table(table).has(day)

    def journal(self) -> Journal:
        """Return what committing this transaction does."""
        if self._state != self._state_before:
            self.put(STATE, self._state)
        root, journal = self._warehouse.root, Journal(other_files=self._files)
        for table in self._tables.values():
            table.add_to(journal)
        for name in self._removed:
            files = [name] if (root / name).is_file() else [f"{name}/{file}" for file in files_below(root / name)]
            journal.deleted += [one for one in files if one not in self._files]
        return journal

    def _new_folder(self) -> str:
        return f"{self._staging}/{uuid4().hex[:12]}"

    def _table(self, table: Table) -> StagedTable:
        return self._tables.setdefault(table.name, StagedTable(self._warehouse, table))

    def _written(self, rows: DataFrame, *further_partitions: str) -> str:
        folder = self._new_folder()
        rows.write.partitionBy("day", *further_partitions).parquet(spark_uri(self._warehouse.root / folder))
        return folder

    def _stage(self, table: Table, days: Iterable[date], written: str, part: str = "") -> None:
        self.mark_changed(table, self._table(table).replace(days, written, part))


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
    root, lease, staging = warehouse.root, warehouse.lease, f"{STAGING}/{uuid4().hex[:12]}"
    assert lease is not None, "Only the holder of the lease may write."
    finish(warehouse, lease)
    transaction = Transaction(warehouse, staging)
    try:
        yield transaction
        journal = transaction.journal()
    except BaseException:
        # The next writer clears what cannot be deleted now, and the first error is the one to report.
        with suppress(Exception):
            discard_staging(root, staging)
        raise
    if journal != Journal():
        for staged in (*journal.data_files.values(), *journal.other_files.values()):
            flush(root / staged)
        write_file(root / (name := f"{staging}/journal.json"), journal.model_dump_json().encode())
        try:
            lease.renew(journal=name)
        except LeaseLost:
            # If the commit was made after all, the new holder is finishing it.
            if (holder := read_holder(root)[1]) and holder.journal != name:
                discard_staging(root, staging)
            raise
        finish(warehouse, lease)
    discard_staging(root, staging)


def discard_staging(root: AnyPath, staging: str) -> None:
    """Delete a transaction's staging folder."""
    delete_folder(root / staging)
    remove_empty_folders(root, [staging])
