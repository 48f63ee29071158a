"""What a reader returns: one row for each record of a file, whether or not it could be read."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.schemas import EVENT_FIELDS
from intentcast.spark import conformed

ROW = pa.schema(
    [("file", pa.string()), ("line", pa.int64()), ("problem", pa.string()), *EVENT_FIELDS, ("agent", pa.string())]
)
"""`page` may still be a whole URL, and strings are as the log has them. `cleaning` normalises them."""

UNREADABLE = "unreadable"
TOO_LONG = "too_long"
DAMAGED_FILE = "damaged_file"
NOT_UTF8 = "not_utf8"
NO_CONSENT = "no_consent"
AMBIGUOUS_DATE = "ambiguous_date"
AMBIGUOUS_AMOUNT = "ambiguous_amount"
BAD_AMOUNT = "bad_amount"

FATAL_PROBLEMS = {
    DAMAGED_FILE: "{file} cannot be read to its end: it is cut off, damaged or misnamed, after line {line}.\n"
    "Wait for its upload to finish, deliver it again, or move it away.",
    AMBIGUOUS_DATE: "Line {line} of {file} has a date like 03/04/2025, which is either 3 April or March 4.\n"
    'Set date_order = "dmy" or "mdy" in site.toml, beside the path that names this file.',
    AMBIGUOUS_AMOUNT: "Line {line} of {file} has a value like 1,234, which is either 1.234 or 1234.\n"
    'Set decimal = "," or "." in site.toml, beside the path that names this file.',
    BAD_AMOUNT: "Line {line} of {file} has an amount or a quantity that is not a number, so it may be an order or a "
    "refund.\nWrite it like 12.50 or -12.50, or leave it empty.",
}
"""Problems that stop the run, since rejecting the one row would lose or misread others."""

SET_ENCODING = 'If it is not UTF-8, add a line such as encoding = "windows-1252" beside its path in site.toml.'


def as_rows(records: DataFrame, problem: Column | None = None, **fields: Column) -> DataFrame:
    """Select `ROW` from records that have `file`, `line` and `problem`. An earlier problem is kept."""
    found = F.col("problem") if problem is None else F.coalesce("problem", problem)
    rows = records.select(conformed(ROW, {"file": F.col("file"), "line": F.col("line"), "problem": found, **fields}))
    ids = garbled("visitor_id", "user_id", "given_session", "event_id", "order_id", "event")
    return rows.withColumn("problem", F.coalesce("problem", F.when(ids, NOT_UTF8)))


def line_order() -> Column:
    """Return the line number as a sortable string: the `tie_break` for a log that has no other ordering."""
    return F.lpad(F.col("line").cast("string"), 12, "0")


def garbled(*columns: str) -> Column:
    """Return whether any column had invalid UTF-8. All such bytes become U+FFFD, which could merge two ids."""
    return F.concat_ws("", *columns).contains("\ufffd")
