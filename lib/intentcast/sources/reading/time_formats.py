"""The `time_format` setting: a pattern in Spark's letters or in those of strftime."""

import re
from datetime import UTC, datetime

from pyspark.errors import PySparkException
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from intentcast.errors import UserError

_STRFTIME = {
    **{"%Y": "yyyy", "%y": "yy", "%m": "MM", "%b": "MMM", "%B": "MMMM", "%d": "dd", "%j": "DDD"},
    **{"%H": "HH", "%I": "hh", "%p": "a", "%M": "mm", "%S": "ss", "%f": "SSSSSS"},
    **{"%z": "[XXX][XX]", "%Z": "z", "%F": "yyyy-MM-dd", "%T": "HH:mm:ss"},
}
_ZONE_LETTER = "[VzOXxZ]"
_PROBE = datetime(2025, 11, 23, 17, 45, 56, tzinfo=UTC)


def checked_pattern(spark: SparkSession, time_format: str, section: str) -> str:
    """Return `time_format` as a Spark pattern. Raise unless a test time survives formatting and parsing with it.

    That also catches patterns that are valid and wrong, such as `mm` for the month or `hh` without `a`.
    """
    coarser = [_PROBE, _PROBE.replace(second=0), _PROBE.replace(minute=0, second=0)]
    right = {int(time.timestamp()) for time in (*coarser, _PROBE.replace(hour=0, minute=0, second=0))}
    refusal = UserError(
        f'time_format = "{time_format}" under [{section}] does not describe a date and time.\n'
        'Write it like "dd/MM/yyyy HH:mm:ss" or "%d/%m/%Y %H:%M:%S", without the weekday, or leave it out.'
    )
    try:
        pattern = _from_strftime(time_format) if "%" in time_format else time_format
        read_back = F.try_to_timestamp(F.date_format(F.lit(_PROBE), pattern), F.lit(pattern))
        seconds = spark.range(1).select(F.unix_seconds(read_back)).collect()[0][0]
    except (KeyError, PySparkException) as error:
        raise refusal from error
    if seconds not in right:
        raise refusal
    return pattern


def _from_strftime(time_format: str) -> str:
    pieces = re.findall("%.?|[^%]+", time_format)
    packed = re.search("%[^zZp]%[^zZp]", time_format)

    def translated(piece: str) -> str:
        if not piece.startswith("%"):
            return "'" + piece.replace("'", "''") + "'"
        # strptime accepts 3 for 03. Spark does so for a one-letter field, which works only if fields have separators.
        return _STRFTIME[piece][0] if piece in ("%d", "%m", "%H", "%I") and not packed else _STRFTIME[piece]

    return "".join(map(translated, pieces))


def parse_by_pattern(text: Column, pattern: str, zone: str) -> Column:
    """Parse `text` with a Spark pattern, giving null on failure. A time without a zone is taken to be in `zone`."""

    def parsed(by: str) -> Column:
        return F.try_to_timestamp(text, F.lit(by))

    zoneless = re.sub(rf"\[[^\[\]]*{_ZONE_LETTER}[^\[\]]*\]", "", pattern)
    letters = re.sub("'[^']*'", "", zoneless)
    if re.search(_ZONE_LETTER, letters) or re.search("(Z|UTC|GMT)'$", zoneless):
        return parsed(pattern)
    local = F.to_utc_timestamp(parsed(zoneless), zone)
    return local if zoneless == pattern else F.coalesce(local, parsed(pattern))
