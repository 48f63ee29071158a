"""Paths on a local disk or in a remote store, and the few operations on which the two differ."""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union

import fsspec

from intentcast.errors import UserError

if TYPE_CHECKING:
    import pyarrow.parquet as pq
    from upath import UPath

AnyPath: TypeAlias = Union[Path, "UPath"]
Item = TypeVar("Item")
Result = TypeVar("Result")

ANSWER_SECONDS = 30
"""How long a store may take to answer a small request."""

_REQUESTS_AT_ONCE = 16
_LONGEST_COPY_SECONDS = 600
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure", "az": "azure"}
_DRIVERS = {"s3": "s3fs", "gcs": "gcsfs", "azure": "adlfs"}
# Other processes write there too, so a listing must never come from a cache.
_OPTIONS: dict[str, Any] = {"use_listings_cache": False}


def is_remote(location: str | AnyPath) -> bool:
    """Return whether `location` is in an object store or HDFS."""
    return "://" in str(location) and not str(location).startswith("file://")


def open_store(location: str) -> tuple[Any, str]:
    """Return the fsspec file system of a path or URI, and the path within it. Raise if its driver is missing."""
    scheme = location.partition("://")[0]
    try:
        return fsspec.url_to_fs(location, **(_OPTIONS if is_remote(location) else {}))
    except (ImportError, ValueError) as error:
        if scheme in _EXTRAS and not find_spec(_DRIVERS[_EXTRAS[scheme]]):
            raise UserError(
                f"The driver for {scheme}:// is not installed.\n"
                f"Install Intentcast with the extra `{_EXTRAS[scheme]}`, as in `uv sync --extra {_EXTRAS[scheme]}`."
            ) from error
        raise UserError(f"Cannot open {location}: {error}.\nCheck its path in the settings.") from error


def as_path(location: str | AnyPath) -> AnyPath:
    """Return a `Path` for a local folder, and a `UPath`, which has the same methods, for a URI."""
    if not isinstance(location, str):
        return location
    if not is_remote(location):
        return Path(location)
    from upath import UPath

    open_store(location)
    return UPath(location.rstrip("/") + "/" * (location.rstrip("/").count("/") == 2), **_OPTIONS)


def store_of(path: AnyPath) -> tuple[Any, str]:
    """Return the fsspec file system of a path, and the path within it."""
    return (fsspec.filesystem("file"), os.path.abspath(path)) if isinstance(path, Path) else (path.fs, path.path)


def uri_of(location: str | AnyPath) -> str:
    """Return a path's whole address. The text of a `UPath` leaves out an Azure account and an HDFS name node."""
    text, options = str(location), getattr(location, "storage_options", {})
    scheme, _, rest = text.partition("://")
    if account := options.get("account_name"):
        container, slash, below = rest.partition("/")
        return f"{scheme}://{container}@{account}.dfs.core.windows.net{slash}{below}"
    if host := options.get("host"):
        return f"{scheme}://{host}{f':{port}' if (port := options.get('port')) else ''}{rest}"
    return text


def spark_uri(location: str | AnyPath) -> str:
    """Return the URI by which Spark knows a path. Without `file://`, a cluster would look on its default store."""
    text = uri_of(location)
    if "://" not in text:
        return f"file://{text}"
    # Open-source Spark has a connector only for s3a://, which EMR and Databricks accept too.
    return f"s3a://{text.removeprefix('s3://')}" if text.startswith("s3://") else text


def delta_options(location: str | AnyPath) -> dict[str, str]:
    """Return the `storage_options` for deltalake, which finds its credentials and endpoint in the environment."""
    if not is_remote(location):
        return {}
    options = {"connect_timeout": "5s", "timeout": "15s", "max_retries": "3", "retry_timeout": "10s"}
    is_plain = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
    return options | {"allow_http": "true"} if is_plain else options


def in_time(location: str | AnyPath, request: Callable[[], Result], seconds: float = ANSWER_SECONDS) -> Result:
    """Return the result of a small request to a store. Its driver would otherwise retry for many minutes."""
    if not is_remote(location):
        return request()
    answer: Future[Result] = Future()

    def ask() -> None:
        try:
            answer.set_result(request())
        except BaseException as error:
            answer.set_exception(error)

    asking = Thread(target=ask, daemon=True)
    asking.start()
    asking.join(seconds)
    if not answer.done():
        raise UserError(f"The store at {location} does not answer.\nCheck that it is running, and its endpoint.")
    return answer.result()


def make_folder(folder: AnyPath) -> None:
    """Create a folder and its parents. An object store has no folders, and its driver would create a bucket."""
    if _has_folders(folder):
        folder.mkdir(parents=True, exist_ok=True)


def write_file(path: AnyPath, content: bytes) -> None:
    """Write a file so that it is either absent or complete, as an object is by itself."""
    make_folder(path.parent)
    draft = path.with_name(f".{path.name}.draft") if _has_folders(path) else path
    draft.write_bytes(content)
    if draft is not path:
        flush(draft)
        move_file(draft, path)


def move_file(source: AnyPath, target: AnyPath) -> None:
    """Replace `target` by `source`. In an object store the source stays, since a move there is a copy and a delete."""
    make_folder(target.parent)
    store, inner = store_of(target)
    with _absence_named(source):
        if isinstance(source, Path):
            source.replace(inner)
        elif _has_folders(source):
            store.mv(source.path, inner)
        else:
            store.cp_file(source.path, inner)
            # Azure may answer before its copy is complete, and the copy is empty until then.
            deadline = time.monotonic() + _LONGEST_COPY_SECONDS
            while _is_azure(source) and store.size(inner) != store.size(source.path):
                if time.monotonic() > deadline:
                    raise UserError(f"The store did not finish copying a file to {target}.\nRun the command again.")
                time.sleep(1)


def files_below(folder: AnyPath) -> dict[str, int]:
    """Return the size of every file below a folder, by its relative path. A missing folder has none."""
    if isinstance(folder, Path):
        paths = (os.path.join(place, name) for place, _, names in os.walk(folder) for name in names)
        return {path[len(str(folder)) + 1 :]: os.path.getsize(path) for path in paths}
    found, start = folder.fs.find(folder.path, detail=True), len(folder.path.rstrip("/")) + 1
    # Some tools mark a folder with an empty object whose name ends in a slash. Of a file, adlfs gives only its name.
    return {name[start:]: found[name]["size"] for name in found if name[start:] and not name.endswith("/")}


def names_in(folder: AnyPath) -> list[str]:
    """Return the names of a folder's own files and folders, in order. A missing folder has none."""
    try:
        if isinstance(folder, Path):
            return sorted(os.listdir(folder))
        found = {name.strip("/") for name in folder.fs.ls(folder.path, detail=False)} - {folder.path.strip("/")}
        return sorted(name.rpartition("/")[2] for name in found)
    except (FileNotFoundError, NotADirectoryError):
        return []


def delete_file(path: AnyPath) -> None:
    """Delete a file, if it is there. Its name is never taken for a glob."""
    with suppress(FileNotFoundError), _absence_named(path):
        path.unlink() if isinstance(path, Path) else path.fs.rm_file(path.path)


def delete_folder(folder: AnyPath) -> None:
    """Delete a folder with all that it holds, or a single file, if it is there."""
    with suppress(FileNotFoundError), _absence_named(folder):
        if isinstance(folder, Path):
            shutil.rmtree(folder) if folder.is_dir() else folder.unlink()
        elif _has_folders(folder) or _is_azure(folder):
            folder.fs.rm(folder.path, recursive=True)
        else:
            for_each(folder, folder.fs.rm_file, folder.fs.find(folder.path))


def read_footer(path: AnyPath) -> "pq.FileMetaData":
    """Return a Parquet file's metadata."""
    import pyarrow.parquet as pq

    store, inner = store_of(path)
    # A remote driver would otherwise read tens of megabytes ahead.
    with store.open(inner, cache_type="none") as file:
        return pq.read_metadata(file)


def flush(path: AnyPath) -> None:
    """Make a local file, or a folder's list of files, survive a power cut."""
    if isinstance(path, Path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def for_each(location: AnyPath, request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return the result of a request for each item. Those to a remote store overlap, since each mostly waits."""
    if isinstance(location, Path):
        return list(map(request, items))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, items))


@contextmanager
def _absence_named(path: AnyPath) -> Iterator[None]:
    """Raise `FileNotFoundError` if a request fails because `path` is not there.

    HDFS reports that as an I/O error, and some S3 servers as an invalid argument of a copy.
    """
    try:
        yield
    except OSError as error:
        may_be_absent = type(error) is OSError and (_has_folders(path) or error.errno == errno.EINVAL)
        if may_be_absent and not path.exists():
            raise FileNotFoundError(str(path)) from error
        raise


def _is_azure(path: AnyPath) -> bool:
    return _EXTRAS.get(getattr(path, "protocol", "")) == "azure"


def _has_folders(path: AnyPath) -> bool:
    return isinstance(path, Path) or path.protocol == "hdfs"
