"""Paths on a local disk or in a remote store, and the few operations on which the two differ."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import fsspec

from intentcast.errors import UserError

if TYPE_CHECKING:
    from upath import UPath

AnyPath: TypeAlias = "Path | UPath"
Result = TypeVar("Result")

ANSWER_SECONDS = 30
"""How long a store may take to answer a small request."""

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure", "az": "azure"}
# Other processes write there too, so a listing must never come from a cache.
_OPTIONS: dict[str, Any] = {"use_listings_cache": False}


def is_remote(location: "str | AnyPath") -> bool:
    """Return whether `location` is in an object store or HDFS."""
    return "://" in str(location) and not str(location).startswith("file://")


def open_store(location: str) -> tuple[Any, str]:
    """Return the fsspec file system of a path or URI, and the path within it. Raise if its driver is missing."""
    scheme = location.partition("://")[0]
    try:
        return fsspec.url_to_fs(location, **(_OPTIONS if is_remote(location) else {}))
    except (ImportError, ValueError) as error:
        if isinstance(error, ImportError) and scheme in _EXTRAS:
            raise UserError(
                f"The driver for {scheme}:// is not installed.\n"
                f"Install Intentcast with the extra `{_EXTRAS[scheme]}`, as in `uv sync --extra {_EXTRAS[scheme]}`."
            ) from error
        raise UserError(f"Cannot open {location}: {error}.\nCheck its path in the settings.") from error


def as_path(location: "str | AnyPath") -> AnyPath:
    """Return a `Path` for a local folder, and a `UPath`, which has the same methods, for a URI."""
    if not isinstance(location, str):
        return location
    if not is_remote(location):
        return Path(location)
    from upath import UPath

    open_store(location)
    return UPath(location.rstrip("/") + "/" * (location.rstrip("/").count("/") == 2), **_OPTIONS)


def spark_uri(location: "str | AnyPath") -> str:
    """Return the URI by which Spark knows a path. Without `file://`, a cluster would look on its default store."""
    text = str(location)
    if "://" not in text:
        return f"file://{text}"
    # Open-source Spark has a connector only for s3a://, which EMR and Databricks accept too.
    return f"s3a://{text.removeprefix('s3://')}" if text.startswith("s3://") else text


def in_time(location: "str | AnyPath", request: Callable[[], Result], seconds: float = ANSWER_SECONDS) -> Result:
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
