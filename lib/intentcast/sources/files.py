"""Finds the files that a `path` setting stands for."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from intentcast.config.sources import Source
from intentcast.errors import UserError
from intentcast.locations import spark_uri
from intentcast.sources.delta import DeltaSource, read_snapshot
from intentcast.sources.listing import Listing, list_location
from intentcast.sources.slicing import TableSlice
from intentcast.sources.streams import DECOMPRESSORS, IN_ARCHIVE, archive_members, first_bytes, is_data
from intentcast.storage.delta import DELTA_LOG

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".log", *DECOMPRESSORS)
_PARQUET_MAGIC = b"PAR1"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class LogFile:
    """One input of logs, orders or customers: a file, a member of an archive, or a slice of a table."""

    uri: str
    name: str
    """The path below the setting's folder, which stays the same when that folder is moved."""
    size: int
    modified: str
    arrived: datetime | None = field(default=None, compare=False)
    """When the file was delivered. No valid event in it can be much later."""
    delta: DeltaSource | None = field(default=None, compare=False)
    partition: dict[str, Any] = field(default_factory=dict, compare=False)
    """The values of a Delta table's partition columns, or those in the names of Hive's `column=value` folders."""
    encoding: str | None = field(default=None, compare=False)
    has_deletions: bool = field(default=False, compare=False)
    """Whether its Delta table marks some of its rows as deleted."""
    table: TableSlice | None = field(default=None, compare=False)
    """For a slice of a table, `size` is the number of its rows and `modified` is their checksum."""

    @cached_property
    def is_parquet(self) -> bool:
        """Whether it has typed columns, and no lines of text. BigQuery and Hive write Parquet without a suffix."""
        if self.delta or self.table or self.name.lower().endswith(_PARQUET_SUFFIXES):
            return True
        return not self.name.lower().endswith(_TEXT_SUFFIXES) and first_bytes(self.uri) == _PARQUET_MAGIC

    def partition_field(self, name: str) -> pa.Field:
        """Return a partition column with its type. A folder's name gives only text."""
        return self.delta.schema.field(name) if self.delta else pa.field(name, pa.string())


def list_files(location: str, section: str = "logs", outside: str | None = None) -> list[LogFile]:
    """Return the files at a file, folder or glob, in name order, leaving out any below the folder `outside`.

    Of a Delta table, only the files of its latest version count. A zip archive gives each of its members.
    """
    listing, files = list_location(location, section), {}
    found = [
        path
        for path in listing.files
        if path == listing.path or not outside or not _is_below(spark_uri(listing.uri(path)), spark_uri(outside))
    ]
    for path in found:
        name = str(PurePosixPath(path).relative_to(listing.root))
        if path == listing.path or (is_data(name) and not path.endswith("/")):
            size, times = listing.files[path]["size"], listing.times(path)
            files[path] = LogFile(listing.uri(path), name, size, *times, partition=_hive(name))
    whole = {PurePosixPath(path.split(f"/{DELTA_LOG}/")[0]) for path in found if f"/{DELTA_LOG}/" in path}
    for table in sorted(whole | _delta_tables_around(listing, whole)):
        files = _with_snapshot(listing, table, files, is_whole=table in whole)
    if not (unpacked := [member for path in sorted(files) for member in _members(files[path])]):
        raise UserError(f"No files at {location}.\nSet path under [{section}] to a file, a folder or a glob.")
    return unpacked


def source_files(source: Source, section: str, outside: str | None = None) -> list[LogFile]:
    """Return the files at the `path` under `[section]`, which are to be read in its encoding."""
    return [replace(file, encoding=source.encoding) for file in list_files(source.path, section, outside)]


def _is_below(path: str, folder: str | PurePosixPath) -> bool:
    return path.startswith(f"{str(folder).rstrip('/')}/")


def _hive(name: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return {unquote(key): None if text == _HIVE_NULL else unquote(text) for key, sign, text in pairs if key and sign}


def _members(file: LogFile) -> list[LogFile]:
    """Return the data files in a zip archive. One that has a single member stands for it, as a gzipped file does."""
    if not file.name.lower().endswith(".zip") or len(members := archive_members(file.uri)) == 1:
        return [file]
    return [
        replace(
            file,
            uri=file.uri + IN_ARCHIVE + member,
            name=file.name + IN_ARCHIVE + member,
            size=size,
            partition=file.partition | _hive(member),
        )
        for member, size in sorted(members.items())
    ]


def _delta_tables_around(listing: Listing, known: set[PurePosixPath]) -> set[PurePosixPath]:
    """Return the Delta tables that a glob or a partition folder reaches into, without listing their log."""
    if not any(path.lower().endswith(_PARQUET_SUFFIXES) for path in listing.files):
        return set()
    above = {folder for start in map(PurePosixPath, listing.starts) if start not in known for folder in start.parents}
    # Each look is a request, and a partition's folder is never the root of its table.
    roots = (folder for folder in above - known if folder.name and not _hive(f"{folder.name}/"))
    return {folder for folder in roots if listing.store.isdir(str(folder / DELTA_LOG))}


def _with_snapshot(
    listing: Listing, table: PurePosixPath, files: dict[str, LogFile], is_whole: bool
) -> dict[str, LogFile]:
    """Return `files` without those that left the Delta table, and with the table's metadata added to its live files."""
    source, added = read_snapshot(listing.uri(str(table)).removeprefix("file://"))
    live = {str(table / path): one for path, one in added.items()}
    if is_whole and (absent := sorted(set(live) - set(files))):
        raise UserError(
            f"The Delta table at {source.uri} lists {absent[0]}, which is not among the files in its folder.\n"
            "Wait for it to be written or copied, and run again. A shallow clone cannot be read."
        )
    replaced = {path for path in files if _is_below(path, table) and path not in live}
    source = replace(source, replaced=frozenset(files[path].name for path in replaced))

    def in_table(path: str) -> LogFile:
        # A deletion vector changes a file's rows and leaves its bytes alone.
        partition, deletions = live[path]
        modified = files[path].modified + deletions
        return replace(files[path], modified=modified, delta=source, partition=partition, has_deletions=bool(deletions))

    return {path: in_table(path) if path in live else file for path, file in files.items() if path not in replaced}
