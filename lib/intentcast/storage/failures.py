"""Converts errors that reach the driver only as text into a `UserError` that names the cause and the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from intentcast.errors import UserError
from intentcast.storage.integrity import damage_error

# The JVM, Arrow and SQLite pass the operating system's error on only as text.
_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded|database or disk is full")
_UNREADABLE_FILE = re.compile(r"FAILED_READ_FILE.*?file:/*(/.*?/day=[\d-]{10}/[^/\s]+\.parquet)")
_ON_AN_EXECUTOR = re.compile(r"^intentcast\.errors\.UserError: (.+(?:\n\S.*)?)", re.MULTILINE)


@contextmanager
def failures_explained(warehouse: Path | None = None) -> Iterator[None]:
    """Raise a `UserError` for a full disk, a file of the `warehouse` that Spark cannot read, or an executor's own."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        text = "\n".join(map(str, _with_causes(error)))
        if cause := _NO_ROOM.search(text):
            raise UserError(
                f"A disk is full ({cause[0]}). Completed work is kept, and nothing is half written.\n"
                "Free some space for the warehouse and for temporary files (SPARK_LOCAL_DIRS, or else /tmp), "
                "and run the command again."
            ) from error
        if (found := _UNREADABLE_FILE.search(text)) and (path := Path(unquote(found[1]))).parents[2] == warehouse:
            raise damage_error(path, "is damaged") from error
        if found := _ON_AN_EXECUTOR.search(text):
            raise UserError(found[1]) from error
        raise


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
