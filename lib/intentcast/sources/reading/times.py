"""Parses timestamps. Each value is parsed on its own, so no other row can change its result."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.sources import Source
from intentcast.sources.reading.time_formats import checked_pattern, parse_by_pattern
from intentcast.sources.reading.typed import Typed, typed_value, without_typed
from intentcast.sources.rows import AMBIGUOUS_DATE
from intentcast.spark import day_of, end_of, start_of

_ISO = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z| UTC|[+-]\d\d:\d\d)?)?$"
_ENDS_IN_ZONE = r":\d\d(?:\.\d+)?(?:[+-]| ?[A-Z])"

# A spreadsheet shortens a long number to 1.74195E+12, which is hours off. Only a full mantissa is a time.
_NUMBER = r"^(?:\d{1,19}(?:[.,]\d+)?|\d\.\d{9,}[eE]\+?\d\d?)$"
_COMPACT = r"^(?:19|20)\d{6}(?:\d{4}|\d{6})?$"
_SPREADSHEET_DAYS = (40_000, 60_000)
_SPREADSHEET_1970 = 25_569

_PARTS = (
    r"^(?<date>\w{1,9}[-/. ]+\w{1,9}[-/., ]+\d{1,4})"
    r"(?:(?:[T_:]|,? |,? AT )(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?<half>[AP]M)? ?(?<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?)?$"
)
_RESPELLINGS = {
    r"[\s\u00a0\u202f]+": " ",
    r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ": "",
    r" \(.*\)$|\[.*\]$": "",
    r"(?<=\d)(?:ST|ND|RD|TH)\b": "",
    r"([+-]\d{4}) [A-Z]{3,4}$": "$1",
    r"^(\d{4})(\d\d)(\d\d)(?=T|\d{4}|$)": "$1-$2-$3",
    r"(?<=^\d{4}-\d\d-\d\d)T?(\d\d)(\d\d)(?!\d)": " $1:$2",
    r"(?<=^\d{4}-\d\d-\d\d)T?(\d\d)(\d\d)(\d\d)": " $1:$2:$3",
}


def with_time(
    records: DataFrame, source: Source, zone: str, section: str = "logs", typed: Column | None = None
) -> DataFrame:
    """Turn the text in `time` into a timestamp, or null, and note an ambiguous date in `problem`.

    `typed` is a time that needs no parsing. By default it is the one that `read_table` gives for `time`.
    """
    typed = typed_time(records, "time", zone) if typed is None else typed
    if source.time_format is not None:
        typed = F.when(F.col("time").isNull(), typed)
    unparsed = records.withColumns({"_typed": typed, "time": F.when(typed.isNull(), F.col("time"))})
    parsed = _with_parsed_time(without_typed(unparsed, "time"), source, zone, section)
    return parsed.withColumn("time", F.coalesce("_typed", "time")).drop("_typed")


def typed_time(records: DataFrame, key: str, zone: str) -> Column:
    """Return the timestamp that `read_table` kept for `key`, or null. A local time is taken to be in `zone`."""
    instant, local = (typed_value(records, key, how) for how in (Typed.INSTANT, Typed.LOCAL))
    return F.coalesce(instant, F.to_utc_timestamp(local, zone))


def _with_parsed_time(records: DataFrame, source: Source, zone: str, section: str) -> DataFrame:
    text = F.btrim("time", F.lit(" \t\r\n\u00a0"))
    if source.time_format is not None:
        pattern = checked_pattern(records.sparkSession, source.time_format, section)
        # Other files beside those that need the pattern may well have ISO 8601.
        iso = _from_iso(F.when(text.rlike(_ISO), text), zone)
        return records.withColumn("time", F.coalesce(parse_by_pattern(text, pattern, zone), iso))

    # Each intermediate result is a column, so that Spark computes it once. Most rows need only the first.
    is_number = text.rlike(_NUMBER) & ~text.rlike(_COMPACT)
    sorted_out = records.withColumns(
        {
            "_iso": F.when(text.rlike(_ISO), text),
            "_number": F.when(is_number, F.translate(text, ",", ".")).try_cast("decimal(28,9)"),
        }
    )
    other = F.when(F.col("_iso").isNull() & F.col("_number").isNull() & (F.length(text) < 100), text)
    split = sorted_out.withColumn("_parts", _parts(other))
    date, ambiguous = _date(F.col("_parts")[0], source.date_order)
    respelt = F.concat(date.cast("string"), _clock(F.col("_parts")))
    in_iso = split.withColumn("_spelt", F.coalesce("_iso", respelt))
    return in_iso.withColumns(
        {
            "time": F.coalesce(_from_iso(F.col("_spelt"), zone), _from_number(F.col("_number"), zone)),
            "problem": F.coalesce("problem", F.when(ambiguous, AMBIGUOUS_DATE)),
        }
    ).drop("_iso", "_number", "_parts", "_spelt")


def date_to_day_end(time: Column, zone: str) -> Column:
    """Move a bare date, parsed as midnight, to the day's end, so that it cannot leak into that day's sessions."""
    day = day_of(time, zone)
    return F.when(time == start_of(day, zone), end_of(day, zone)).otherwise(time)


def _from_iso(text: Column, zone: str) -> Column:
    as_utc = text.try_cast("timestamp")
    return F.when(text.rlike(_ENDS_IN_ZONE), as_utc).otherwise(F.to_utc_timestamp(as_utc, zone))


def _from_number(number: Column, zone: str) -> Column:
    """Parse an epoch time or a spreadsheet date. The magnitude gives the unit: from 1973 to 5138, none overlap."""
    micros = (
        F.when(number < 10**11, number * 10**6)
        .when(number < 10**14, number * 10**3)
        .when(number < 10**17, number)
        .otherwise(number / 10**3)
    )
    on_the_wall = F.timestamp_seconds(F.round((number - _SPREADSHEET_1970) * 86_400).try_cast("long"))
    return F.when(number.between(*_SPREADSHEET_DAYS), F.to_utc_timestamp(on_the_wall, zone)).otherwise(
        F.timestamp_micros(micros.try_cast("long"))
    )


def _parts(text: Column) -> Column:
    """Return an array of date, hour, minute, second, AM/PM and zone, of which all but the date may be empty."""
    text = F.upper(text)
    for spelling, usual in _RESPELLINGS.items():
        text = F.regexp_replace(text, spelling, usual)
    parts = F.regexp_replace(text, f"{_PARTS}|^.*$", "${date}|${hour}|${minute}|${second}|${half}|${zone}")
    return F.split(parts, r"\|")


def _date(text: Column, order: str | None) -> tuple[Column, Column]:
    """Return the date, and whether the order of its day and month is ambiguous."""
    words = F.regexp_replace(F.regexp_replace(text, r"[-/., ]+", " "), "([A-Z]{3})[A-Z]+", "$1")
    # A year of two digits could come first, so it counts only once the order is known.
    full = F.regexp_replace(words, r"^(\w{1,3} \w{1,3}) (\d\d)$", "$1 20$2")

    def read(pattern: str, spelt: Column = full) -> Column:
        return F.try_to_timestamp(spelt, F.lit(pattern)).cast("date")

    numeric = full.rlike(r"^\d\d? \d\d? \d{4}$")
    day_first, month_first = read("d M yyyy"), read("M d yyyy")
    plain = {"dmy": day_first, "mdy": month_first, None: F.coalesce(day_first, month_first)}[order]
    unsure = (day_first != month_first) | (words.rlike(r" \d\d$") & plain.isNotNull())
    ambiguous = F.when(numeric, unsure) if order is None else F.lit(False)
    date = (
        F.when(words.rlike(r"^\d{4} \d"), read("yyyy M d", words))
        .when(numeric, F.when(~F.coalesce(ambiguous, F.lit(False)), plain))
        .when(words.rlike(r"^\d{4} "), read("yyyy MMM d", words))
        .when(words.rlike(r"^\d"), read("d MMM yyyy"))
        .when(words != "", read("MMM d yyyy"))
    )
    return date, ambiguous


def _clock(parts: Column) -> Column:
    hour, half = parts[1].try_cast("int"), parts[4]
    of_24 = F.when(half == "", hour).when(hour <= 12, hour % 12 + (half == "PM").cast("int") * 12)
    second = F.when(parts[3] == "", "00").otherwise(F.translate(parts[3], ",", "."))
    clock = F.concat(F.lit(" "), of_24.cast("string"), F.lit(":"), parts[2], F.lit(":"), second, parts[5])
    return F.when(parts[1] == "", "").otherwise(clock)
