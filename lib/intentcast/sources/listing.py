"""Lists what is at a file, a folder or a glob, on a local disk or in a remote store."""

import os.path
from dataclasses import dataclass
from datetime import UTC, datetime
from glob import has_magic
from pathlib import PurePosixPath
from typing import Any

from intentcast.errors import UserError
from intentcast.locations import in_time, is_remote, open_store

Details = dict[str, Any]
"""What fsspec tells of a file or a folder."""

# Each store's driver has its own word for it.
_MODIFIED = ("mtime", "LastModified", "last_modified")


@dataclass(frozen=True)
class Listing:
    """Every file at a location. Paths are those within the store."""

    location: str
    store: Any
    path: str
    root: PurePosixPath
    """The folder that the files' names are relative to."""
    starts: list[str]
    """The files and folders that the location names or matches."""
    files: dict[str, Details]

    def uri(self, path: str) -> str:
        """Return the URI of a path. fsspec's own would leave out an Azure account and an HDFS name node."""
        if not is_remote(self.location):
            return f"file://{path}"
        scheme, _, rest = self.location.partition("://")
        key = path.lstrip("/") if self.path.startswith("/") else path.partition("/")[2]
        return f"{scheme}://{rest.partition('/')[0]}/{key}"

    def times(self, path: str) -> tuple[str, datetime | None]:
        """Return a file's modification time as text, and when it was delivered."""
        modified = next(filter(None, map(self.files[path].get, _MODIFIED)), None) or self.store.modified(path)
        if not is_remote(self.location):
            # A copy can be given any modification time, but the file system's ctime cannot be set back.
            return str(modified), datetime.fromtimestamp(os.path.getctime(path), UTC)
        arrived = modified if isinstance(modified, datetime) else datetime.fromtimestamp(modified, UTC)
        return str(modified), arrived.astimezone(UTC)


def no_files(location: str, section: str) -> UserError:
    return UserError(f"No files at {location}.\nSet path under [{section}] to a file, a folder or a glob.")


def list_location(location: str, section: str) -> Listing:
    """Return the files at `location`, which is the `path` under `[section]`. A remote store's errors pass through."""
    store, path = open_store(location)
    try:
        root, starts = _starts(store, path, location)
        found = _below_prefixes(store, starts) if is_remote(location) else _below_folders(store, starts)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and (is_remote(location) or error.filename == path):
            raise no_files(location, section) from error
        if is_remote(location):
            raise
        raise UserError(
            f"Cannot read {error.filename or location}: {error.strerror}.\n"
            f"Fix or remove it, or check path under [{section}]."
        ) from error
    files = {name: details for name, details in found.items() if details["type"] == "file"}
    return Listing(location, store, path, root, [start["name"] for start in starts], files)


def _starts(store: Any, path: str, location: str) -> tuple[PurePosixPath, list[Details]]:
    """Return the folder that file names are relative to, and what `path` names or, failing that, matches."""
    root = PurePosixPath(path)
    try:
        named = in_time(location, lambda: store.info(path)) | {"name": path}
    except FileNotFoundError:
        if not has_magic(path):
            raise
    else:
        return root if named["type"] == "directory" else root.parent, [named]
    matches = [details | {"name": name} for name, details in store.glob(path, detail=True).items()]
    return next(up for up in root.parents if not has_magic(str(up)) or store.isdir(str(up))), matches


def _below_prefixes(store: Any, starts: list[Details]) -> dict[str, Details]:
    """An object store lists a whole prefix at once, with about a thousand files in each answer."""
    found = {}
    for start in starts:
        found |= store.find(start["name"], detail=True) if start["type"] == "directory" else {start["name"]: start}
    return found


def _below_folders(store: Any, starts: list[Details]) -> dict[str, Details]:
    """Walk local folders, following symbolic links."""
    found, visited, waiting = {}, set(), list(starts)
    while waiting:
        details = waiting.pop()
        name = details["name"]
        # A listing describes a symbolic link itself, so its target is looked up.
        details = store.info(name) if details.get("islink") else details
        if details["type"] != "directory":
            found[name] = details
        elif (place := os.path.realpath(name)) not in visited:
            visited.add(place)
            waiting += store.ls(name, detail=True)
    return found
