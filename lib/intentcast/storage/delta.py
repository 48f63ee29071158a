"""Reads and appends to a table's Delta log. The data files are plain Parquet, which Spark has written already."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from deltalake import DeltaTable, Schema
from deltalake.exceptions import CommitFailedError, TableNotFoundError
from deltalake.transaction import AddAction, CommitProperties, Transaction, create_table_with_add_actions

from intentcast.locations import AnyPath, delta_options, files_below, flush, for_each, make_folder, read_footer, uri_of
from intentcast.storage.declaration import Table

DELTA_LOG = "_delta_log"
CHECKPOINTS = {"delta.checkpointInterval": "10"}
_APPLICATION = "intentcast"
_ATTEMPTS = 3


class DataFile(NamedTuple):
    """One Parquet file of a table. `rows` is None if its footer cannot be read."""

    day: date
    name: str
    size: int
    rows: int | None

    @property
    def path(self) -> str:
        return f"day={self.day}/{self.name}"


@dataclass(frozen=True)
class Snapshot:
    """The files of one version of a table."""

    days: dict[date, list[DataFile]]
    version: int | None = None
    """It is None for a table without a log, which consists of whatever its folders hold."""
    sequence: int = 0
    """The application transaction version of the last commit that changed its days."""
    verified: set[date] = field(default_factory=set)
    """The days whose files have been found intact."""


def open_log(folder: AnyPath) -> DeltaTable | None:
    """Return the latest version of the Delta table in `folder`, or None if there is none."""
    try:
        return DeltaTable(uri_of(folder), storage_options=delta_options(folder))
    except TableNotFoundError:
        return None


def read_snapshot(folder: AnyPath) -> Snapshot:
    """Return the latest version of the table in `folder`."""
    if (log := open_log(folder)) is None:
        return Snapshot(_by_day(_listed(folder)))
    added = pa.table(log.get_add_actions(flatten=True))
    names = ["partition.day", "path", "size_bytes", "num_records"]
    columns = added.select(names).to_pydict().values() if len(added) else ()
    files = [DataFile(day, path.partition("/")[2], size, rows) for day, path, size, rows in zip(*columns, strict=True)]
    return Snapshot(_by_day(files), log.version(), log.transaction_version(_APPLICATION) or 0)


def ensure_log(folder: AnyPath, table: Table) -> DeltaTable:
    """Return the table's log. One that is missing is created, with the files that the day folders hold."""
    if (log := open_log(folder)) is None:
        make_folder(folder)
        create_table_with_add_actions(
            uri_of(folder),
            _schema(table),
            _actions(_listed(folder)),
            partition_by="day",
            configuration=CHECKPOINTS,
            storage_options=delta_options(folder),
        )
        flush_commit(folder, 0)
    return log or ensure_log(folder, table)


def commit(folder: AnyPath, table: Table, sequence: int, replaced: Sequence[date], added: Sequence[DataFile]) -> None:
    """Empty the `replaced` days and add files, in one commit. It is skipped if the table already has `sequence`."""
    # deltalake's own retries would not look at the sequence again, and a stalled writer's files would join the day.
    properties = CommitProperties(max_commit_retries=0, app_transactions=[Transaction(_APPLICATION, sequence)])
    mode, days = ("overwrite", [("day", "in", list(map(str, replaced)))]) if replaced else ("append", None)
    for attempts_left in reversed(range(_ATTEMPTS)):
        log = ensure_log(folder, table)
        if (log.transaction_version(_APPLICATION) or 0) >= sequence:
            return
        try:
            log.create_write_transaction(
                [*_actions(added)], mode, _schema(table), "day", days, commit_properties=properties
            )
            flush_commit(folder, log.version() + 1)
            return
        except CommitFailedError:
            if not attempts_left:
                raise


def flush_commit(folder: AnyPath, version: int) -> None:
    """Make a commit on a local disk survive a power cut, which deltalake leaves to the operating system."""
    if isinstance(folder, Path):
        log = folder / DELTA_LOG
        for path in (*log.glob(f"{version:020}.*"), *log.glob("_last_checkpoint"), log):
            flush(path)


def count_rows(path: AnyPath) -> int | None:
    """Return the number of rows in a Parquet file's footer, or None if the file is damaged."""
    try:
        return int(read_footer(path).num_rows)
    except pa.ArrowInvalid:
        return None


def _listed(folder: AnyPath) -> list[DataFile]:
    def described(path: str) -> DataFile:
        day, name = path.removeprefix("day=").split("/", 1)
        return DataFile(date.fromisoformat(day), name, sizes[path], count_rows(folder / path))

    sizes = files_below(folder)
    return for_each(folder, described, [path for path in sizes if fnmatch(path, "day=????-??-??/[!._]*.parquet")])


def _by_day(files: list[DataFile]) -> dict[date, list[DataFile]]:
    days = defaultdict(list)
    for file in sorted(files, key=lambda file: file.path):
        days[file.day].append(file)
    return dict(days)


def _schema(table: Table) -> Schema:
    return Schema.from_arrow(table.columns.append(pa.field("day", pa.date32())))


def _actions(files: Sequence[DataFile]) -> list[AddAction]:
    """Describe the files by their row counts alone. Minima and maxima would keep ids in the log after `forget`."""
    now = int(time.time() * 1000)
    return [
        AddAction(file.path, file.size, {"day": str(file.day)}, now, True, json.dumps({"numRecords": file.rows}))
        for file in files
    ]
