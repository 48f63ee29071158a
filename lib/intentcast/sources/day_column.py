"""Finds the column by which a table of logs can be sliced into days."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DateType, NumericType, StringType, TimestampNTZType, TimestampType

from intentcast.sources.reading.columns import loose
from intentcast.sources.slicing import DayColumn, column

_DATE_COLUMNS = (
    *("event_date", "event_day", "date", "dt", "ds", "day"),
    *("partition_date", "load_date", "ingest_date", "ingestion_date"),
)
# The time at which a tracker received an event comes before the time that the sender claims.
_TIME_COLUMNS = ("collector_tstamp", "received_at", "event_timestamp", "event_time", "timestamp", "derived_tstamp")
_ISO_DATE, _COMPACT_DATE = r"^\d{4}-\d\d-\d\d", r"^(?:19|20)\d{6}$"
_EPOCH = date(1970, 1, 1)
_SAMPLE_ROWS = 20


def day_column(rows: DataFrame, partitions: Iterable[str], time: str | None) -> DayColumn | None:
    """Return the best column to slice by: a date partition, a column with a date's usual name, or the `time`."""
    dates = [name for name in partitions if isinstance(rows.schema[name].dataType, DateType)]
    names = {loose(name): name for name in rows.columns}
    usual = [names.get(loose(name)) for name in (*_DATE_COLUMNS, time or "", *_TIME_COLUMNS)]
    return next(filter(None, (_as_day_column(rows, name) for name in (*dates, *usual) if name)), None)


def _as_day_column(rows: DataFrame, name: str) -> DayColumn | None:
    kind, value = rows.schema[name].dataType, column(name)

    def sliced(day: Column, start: Callable[[date], str]) -> DayColumn:
        # A placeholder such as 9999-12-31 has no next day to end its range.
        usual = F.when(day.between(_EPOCH, date(2200, 1, 1)), day)
        return DayColumn(name, usual, lambda on: F.lit(start(on)).try_cast(kind))

    if isinstance(kind, DateType | TimestampType | TimestampNTZType):
        return sliced(value.cast("date"), date.isoformat)
    if not isinstance(kind, StringType | NumericType):
        return None
    text = value.cast("string")
    sample = [row[0] for row in rows.where(value.isNotNull()).select(text).limit(_SAMPLE_ROWS).collect()]

    def mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.match(pattern, one)) for one in sample) > len(sample)

    if mostly(_ISO_DATE):
        return sliced(F.regexp_extract(text, _ISO_DATE, 0).try_cast("date"), date.isoformat)
    if mostly(_COMPACT_DATE):
        dashed = F.regexp_replace(F.regexp_extract(text, _COMPACT_DATE, 0), r"^(....)(..)", "$1-$2-")
        return sliced(dashed.try_cast("date"), lambda on: f"{on:%Y%m%d}")
    for digits in (10, 13, 16, 19):
        if mostly(epoch := rf"^\d{{{digits}}}$"):
            seconds = F.substring(F.regexp_extract(text, epoch, 0), 1, 10).try_cast("long")
            day = F.date_from_unix_date(F.floor(seconds / 86_400).cast("int"))
            return sliced(day, partial(_epoch_text, digits))
    return None


def _epoch_text(digits: int, day: date) -> str:
    return f"{(day - _EPOCH).days * 86_400:010}".ljust(digits, "0")
