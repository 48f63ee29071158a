"""Lists what is at a file, a folder or a glob, on a local disk or in a remote store."""

import os.path
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from glob import has_magic
from pathlib import PurePosixPath
from typing import Any

from fsspec.utils import glob_translate

from intentcast.errors import UserError
from intentcast.locations import in_time, is_remote, open_store

Details = dict[str, Any]
"""What fsspec tells of a file or a folder."""

# Each store's driver has its own word for it.
_MODIFIED = ("mtime", "LastModified", "last_modified")
_NO_BUCKET = re.compile("(bucket|container) does not exist")

_Found = tuple[list[str], dict[str, Details]]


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
        authority, _, key = rest.partition("/")
        # Within the store, a path starts with the bucket's name, or else with nothing.
        bucket = self.path.rstrip("/").removesuffix(key.strip("/")).rstrip("/")
        return f"{scheme}://{authority}{path.removeprefix(bucket)}"

    def times(self, path: str) -> tuple[str, datetime | None]:
        """Return a file's modification time as text, and when it was delivered."""
        modified = next(filter(None, map(self.files[path].get, _MODIFIED)), None) or self.store.modified(path)
        if not is_remote(self.location):
            # A copy can be given any modification time, but the file system's ctime cannot be set back.
            return str(modified), datetime.fromtimestamp(os.path.getctime(path), UTC)
        arrived = modified if isinstance(modified, datetime) else datetime.fromtimestamp(modified, UTC)
        return str(modified), arrived.astimezone(UTC)


def list_location(location: str, section: str) -> Listing:
    """Return the files at `location`, which is the `path` under `[section]`. A remote store's errors pass through."""
    store, path = open_store(location)
    try:
        named = _named(store, path, location)
        root = _root(store, path, named)
        starts, found = (_in_store if is_remote(location) else _on_disk)(store, path, root, named)
    except OSError as error:
        if is_remote(location):
            raise
        raise UserError(
            f"Cannot read {error.filename or location}: {error.strerror}.\n"
            f"Fix or remove it, or check path under [{section}]."
        ) from error
    files = {name: details for name, details in found.items() if details["type"] == "file"}
    return Listing(location, store, path, root, starts, files)


def _named(store: Any, path: str, location: str) -> Details | None:
    """Return the file or folder that has exactly this path. If there is none, the path is taken for a glob."""
    try:
        return in_time(location, lambda: store.info(path)) | {"name": path}
    except (FileNotFoundError, NotADirectoryError) as error:
        if _NO_BUCKET.search(str(error)):
            raise
        return None


def _root(store: Any, path: str, named: Details | None) -> PurePosixPath:
    whole = PurePosixPath(path)
    if named:
        return whole if named["type"] == "directory" else whole.parent
    return next((up for up in whole.parents if not has_magic(str(up)) or store.isdir(str(up))), whole)


def _in_store(store: Any, path: str, root: PurePosixPath, named: Details | None) -> _Found:
    """List a whole prefix at once, with about a thousand files in each answer. fsspec's glob asks for every folder."""
    if named:
        return [path], store.find(path, detail=True) if named["type"] == "directory" else {path: named}
    if not has_magic(path):
        return [], {}
    pattern = path.removeprefix(str(root)).lstrip("/")
    matches, starts, found = re.compile(glob_translate(pattern)).match, set(), {}
    for name, details in store.find(str(root), detail=True, prefix=re.split(r"[*?\[]", pattern)[0]).items():
        below = PurePosixPath(name).relative_to(root)
        if start := next((one for one in (below, *below.parents[:-1]) if matches(str(one))), None):
            starts.add(str(root / start))
            found[name] = details
    return sorted(starts), found


def _on_disk(store: Any, path: str, root: PurePosixPath, named: Details | None) -> _Found:
    """Walk local folders, following symbolic links."""
    starts = [path] if named else store.glob(path)
    found, visited, waiting = {}, set(), [store.info(start) for start in starts]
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
    return starts, found
