"""The interface that each log format implements."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.sources.files import LogFile


@dataclass(frozen=True)
class Format:
    """A log format: how to recognise and read its files, and its default event names."""

    read: Callable[[SparkSession, Sequence[LogFile], Logs], DataFrame]
    """Returns `rows.ROW` for every record of the files, or raises a `UserError` if they are not of this format."""

    recognises: Callable[[LogFile], bool]
    """Whether a file's first records look like this format."""

    mapping: EventMapping
    """The format's own names for page views, carts and purchases."""

    identify: Callable[[LogFile], str] = lambda file: file.name
    """Returns a file's identity, which is stable across deliveries, so that a new version can replace the last."""

    superseded: Callable[[Collection[str]], set[str]] = lambda names: set()
    """Returns those of the named files that are not to be read, as when another of them supersedes them."""

    standard_names: EventMapping | None = None
    """The part of `mapping` that `init` writes even if it has not occurred yet. By default that is all of it."""

    warnings: Callable[[SparkSession, Sequence[LogFile], Logs], list[str]] = lambda spark, files, logs: []
    """Returns what `init` should warn of in these files."""
