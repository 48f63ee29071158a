"""Finds the files that a `path` setting stands for."""

import os.path
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from glob import has_magic
from pathlib import PurePosixPath
from typing import Any

import fsspec
import pyarrow as pa

from intentcast.errors import UserError
from intentcast.sources.delta import DELTA_LOG, read_snapshot

# Suffixes of files that are not data: notes, settings, checksums and unfinished downloads.
_NOT_DATA = {".md", ".toml", ".crc", ".md5", ".sha256", ".tmp", ".part", ".crdownload", ".gstmp", ".ini"}


@dataclass(frozen=True)
class DeltaSource:
    """The Delta table that a file is a part of."""

    table_id: str
    uri: str
    schema: pa.Schema
    replaced: frozenset[str]
    """The names of the files that are still in its folder but belong only to earlier versions."""


@dataclass(frozen=True)
class LogFile:
    """One input file: a log, an orders file or a customer table."""

    uri: str
    name: str
    """The path below the setting's folder, which stays the same when that folder is moved."""
    size: int
    modified: str
    arrived: datetime | None = field(default=None, compare=False)
    """When the file was delivered. No valid event in it can be much later."""
    delta: DeltaSource | None = field(default=None, compare=False)
    partition: dict[str, Any] = field(default_factory=dict, compare=False)
    """The values of a Delta table's partition columns, which the file itself lacks."""

    @property
    def is_parquet(self) -> bool:
        return self.delta is not None or self.name.lower().endswith((".parquet", ".parq", ".pq"))


def list_files(location: str, section: str = "logs", outside: str | None = None) -> list[LogFile]:
    """Return the files at a file, folder or glob, in name order, leaving out any below the folder `outside`.

    Of a Delta table, only the files of its latest version count.
    """
    try:
        store, path = fsspec.url_to_fs(location)
    except (ImportError, ValueError) as error:
        raise UserError(f"Cannot open {location}: {error}.\nCheck path under [{section}].") from error

    try:
        root, found = _find(store, path)
    except OSError as error:
        raise UserError(
            f"Cannot read {error.filename or location}: {error.strerror}.\n"
            f"Fix or remove it, or check path under [{section}]."
        ) from error

    files: dict[str, LogFile] = {}
    found = {
        full_name: info
        for full_name, info in found.items()
        if info["type"] == "file" and (full_name == path or not outside or not _is_below(full_name, outside))
    }
    for full_name, info in found.items():
        name = PurePosixPath(full_name).relative_to(root)
        hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in name.parts)
        if full_name == path or not (hidden or name.suffix.lower() in _NOT_DATA):
            files[full_name] = _described(store, str(name), info | {"name": full_name})
    for table in _delta_tables(store, found, files):
        files = _with_snapshot(store, table, files, is_whole=any(_is_below(name, table / DELTA_LOG) for name in found))
    if not files:
        raise UserError(f"No files at {location}.\nSet path under [{section}] to a file, a folder or a glob.")
    return [files[full_name] for full_name in sorted(files)]


def _is_below(name: str, folder: str | PurePosixPath) -> bool:
    return name.startswith(f"{PurePosixPath(folder)}/")


def _described(store: Any, name: str, info: dict[str, Any]) -> LogFile:
    modified = info.get("mtime") or store.modified(info["name"])
    arrived = modified if isinstance(modified, datetime) else None
    # A copy can be given any modification time, but the file system's ctime cannot be set back.
    if os.path.isfile(info["name"]):
        arrived = datetime.fromtimestamp(os.path.getctime(info["name"]), UTC)
    uri = store.unstrip_protocol(info["name"])
    return LogFile(uri, name, info["size"], str(modified), arrived and arrived.astimezone(UTC))


def _delta_tables(store: Any, found: Iterable[str], files: dict[str, LogFile]) -> list[PurePosixPath]:
    """Return the Delta tables among `found`, and any that contains a file matched by a glob or a partition folder."""
    inside = {PurePosixPath(name.split(f"/{DELTA_LOG}/")[0]) for name in found if f"/{DELTA_LOG}/" in name}
    above = {folder for name, file in files.items() if file.is_parquet for folder in PurePosixPath(name).parents}
    return sorted(inside | {folder for folder in above if folder.name and store.isdir(str(folder / DELTA_LOG))})


def _with_snapshot(store: Any, table: PurePosixPath, files: dict[str, LogFile], is_whole: bool) -> dict[str, LogFile]:
    """Return `files` without those that left the Delta table, and with the table's metadata added to its live files."""
    uri = store.unstrip_protocol(str(table)).removeprefix("file://")
    snapshot = read_snapshot(uri)
    live = {str(table / path): partition for path, partition in snapshot.files.items()}
    if is_whole and (absent := sorted(set(live) - set(files))):
        raise UserError(
            f"The Delta table at {uri} lists {absent[0]}, which is not among the files in its folder.\n"
            "Wait for it to be written or copied, and run again. A shallow clone cannot be read."
        )
    replaced = {name for name in files if _is_below(name, table) and name not in live}
    source = DeltaSource(snapshot.table_id, uri, snapshot.schema, frozenset(files[name].name for name in replaced))
    return {
        name: replace(file, delta=source, partition=live[name]) if name in live else file
        for name, file in files.items()
        if name not in replaced
    }


def _find(store: Any, path: str) -> tuple[PurePosixPath, dict[str, dict[str, Any]]]:
    """Return the folder that file names are relative to, and every file at `path`, following symbolic links."""
    root = PurePosixPath(path)
    if store.isdir(path):
        starts = [path]
    elif store.isfile(path):
        starts, root = [path], root.parent
    else:
        starts = store.glob(path)
        root = next(up for up in root.parents if not has_magic(str(up)) or store.isdir(str(up)))

    found, visited = {}, set()
    waiting = [store.info(start) for start in starts]
    while waiting:
        info = waiting.pop()
        name = info["name"]
        # A listing describes a symbolic link itself, so its target is looked up.
        info = store.info(name) if info.get("islink") else info
        if info["type"] != "directory":
            found[name] = info
        elif (place := os.path.realpath(name)) not in visited:
            visited.add(place)
            waiting += store.ls(name, detail=True)
    return root, found
