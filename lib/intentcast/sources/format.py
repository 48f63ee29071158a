"""What the rest of the product needs to know about a log format."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.sources.files import LogFile


@dataclass(frozen=True)
class Format:
    read: Callable[[SparkSession, Sequence[LogFile], Logs], DataFrame]
    """Gives `rows.ROW` for every record of the files, or raises a `UserError` if they are not of this format."""

    recognises: Callable[[LogFile], bool]
    """Whether a file's first records look like this format."""

    mapping: EventMapping
    """The format's own names for page views, carts and purchases."""

    identify: Callable[[LogFile], str] = lambda file: file.name
    """What stays the same when a file is delivered again. A new version replaces the rows of the last."""

    superseded: Callable[[Collection[str]], set[str]] = lambda names: set()
    """Those of the files named whose rows another of them replaces."""
