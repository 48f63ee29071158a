"""Normalises the rows that a reader returns, and validates each row on its own."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.schemas import EVENT_FIELDS, UNDATED
from intentcast.sources.masking import masked, masked_path, may_hold_contacts, may_hold_secrets, private_id
from intentcast.sources.pages import page_of
from intentcast.sources.reading.limits import LONGEST_FIELD
from intentcast.sources.rows import NO_CONSENT, TOO_LONG
from intentcast.spark import day_of

EARLIEST = datetime(1995, 1, 1, tzinfo=UTC)
CLOCK_SKEW = timedelta(days=1)

_BLANKS = ("-", "(not set)", "(data deleted)", "null", "none", "nan", "n/a", "undefined", r"\n")
_SPACE = " \t\r\n\u00a0"
_NIL_UUID = "00000000-0000-0000-0000-000000000000"
# Listing the spellings is much faster than lower-casing every field of every row.
_NO_VALUE = sorted({*_BLANKS, *map(str.upper, _BLANKS), *map(str.title, _BLANKS), "NaN", _NIL_UUID})
# Placeholders that sites send as the user id of a logged-out visitor. Treated as logins, they would link strangers.
_PLACEHOLDER_USERS = (
    "0",
    "-1",
    "anonymous",
    "guest",
    "unknown",
    "false",
    "na",
    "<na>",
    "#n/a",
    "nil",
    "[object object]",
)
# How R, pandas and spreadsheets write a missing id. As a country, NA is Namibia.
_NO_ID = ("NA", "<NA>", "#N/A")
# A spreadsheet keeps digits as text with an apostrophe, and pandas turns integer columns with nulls into floats.
_SPREADSHEET_ID = r"^'?(-?\d+)\.0+$|^'"
_TEXTS = [field.name for field in EVENT_FIELDS if field.type == pa.string()]
_IDS = ("visitor_id", "user_id", "given_session", "event_id", "order_id", "item")
_PATHS = ("page", "event")
_AMOUNTS = ("value", "value_usd", "refunded", "price", "items_value")
_AGENT_PREFIX = 512
_MOST_CATEGORIES = 200


def tidy(text: Column) -> Column:
    """Return the trimmed text, or null if it is empty or a placeholder such as "(not set)"."""
    return _unless_among(F.btrim(text, F.lit(_SPACE)), _NO_VALUE)


def exact_id_of(text: Column) -> Column:
    """Return a visitor, session or event id trimmed but otherwise unchanged, or null if it is a placeholder."""
    return _unless_among(F.btrim(text, F.lit(_SPACE)), [*_NO_VALUE, *_NO_ID])


def order_id_of(text: Column) -> Column:
    """Return an order id without what a spreadsheet or pandas added: `'701` and `701.0` are `701`."""
    return _unless_among(_normalised_id(text), [*_NO_VALUE, *_NO_ID])


def user_id_of(text: Column) -> Column:
    """Return a user id in the form that joins logs, orders and customers, or null if it is a placeholder."""
    user = _normalised_id(text)
    return F.when((user != "") & ~F.lower(user).isin(*_BLANKS, _NIL_UUID, *_PLACEHOLDER_USERS), user)


def names_nobody(text: str) -> bool:
    """Return whether a sampled id is a placeholder for "no user", such as "guest"."""
    return text.strip().lower().removesuffix(".0") in (*_BLANKS, _NIL_UUID, *_PLACEHOLDER_USERS)


def finite(amount: Column) -> Column:
    """Return the amount, or null where it is infinite or not a number."""
    return F.when(F.abs(amount) < float("inf"), amount)


def _normalised_id(text: Column) -> Column:
    return F.regexp_replace(F.btrim(text, F.lit(_SPACE)), _SPREADSHEET_ID, "$1")


def _unless_among(text: Column, words: list[str]) -> Column:
    # Spark reuses a subexpression in the branch only if the condition itself contains it twice.
    return F.when((text != "") & ~text.isin(*words), text)


def clean(rows: DataFrame, zone: str, now: datetime | Column) -> DataFrame:
    """Normalise and mask rows with the `rows.ROW` columns. Replace `problem` by a rejection `reason`, and add `day`."""
    categories = F.array_compact(F.transform("basket", lambda name: masked(tidy(F.substring(name, 1, LONGEST_FIELD)))))
    texts = {name: tidy(F.col(name)) for name in _TEXTS}
    # Each `withColumns` copies the whole row, which costs more than most of these expressions, so they share one call.
    tidied = rows.withColumns(
        texts
        | {name: exact_id_of(F.col(name)) for name in ("visitor_id", "given_session", "event_id")}
        | {name: finite(F.col(name)) for name in _AMOUNTS}
        | {
            "page": page_of(texts["page"]),
            "user_id": user_id_of(F.col("user_id")),
            "order_id": order_id_of(F.col("order_id")),
            "currency": F.upper(texts["currency"]),
            "offline": F.coalesce("offline", F.lit(False)),
            "agent": tidy(F.substring("agent", 1, _AGENT_PREFIX)),
            "basket": F.when(F.size("basket") > 1, F.slice(F.array_distinct(categories), 1, _MOST_CATEGORIES)),
        }
    )
    time = F.col("time")
    usable_time = time.between(EARLIEST, F.lit(now) + F.lit(CLOCK_SKEW))
    has_owner = F.col("visitor_id").isNotNull() | (F.col("offline") & F.col("user_id").isNotNull())
    may_be_long = F.greatest(*map(F.octet_length, _TEXTS)) > LONGEST_FIELD
    too_long = may_be_long & (F.greatest(*map(F.length, _TEXTS)) > LONGEST_FIELD)
    reason = (
        F.when(F.col("problem").isNotNull(), F.col("problem"))
        .when(too_long, TOO_LONG)
        .when(time.isNull() | (time < EARLIEST), "bad_time")
        .when(~usable_time, "future_time")
        .when(~has_owner & ~F.col("consent"), NO_CONSENT)
        .when(~has_owner, "no_visitor")
        .when(F.col("event").isNull(), "no_event")
    )
    storable = time.between(datetime(1900, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC))
    set_by_site = [name for name in _TEXTS if name != "tie_break"]
    judged = tidied.withColumns(
        {
            "reason": reason,
            "day": F.when(usable_time, day_of(time, zone)).otherwise(F.lit(UNDATED)),
            "time": F.when(storable, time),
            "unfit": may_be_long | may_hold_contacts(set_by_site) | may_hold_secrets(*_PATHS),
        }
    )
    stored = {name: F.when(F.col("unfit"), _truncated_and_masked(name)).otherwise(F.col(name)) for name in _TEXTS}
    return judged.withColumns(stored).drop("problem", "unfit")


def _truncated_and_masked(name: str) -> Column:
    short = F.substring(name, 1, LONGEST_FIELD)
    if name in _IDS:
        return private_id(short)
    if name in _PATHS:
        return masked_path(short)
    return short if name == "tie_break" else masked(short)
