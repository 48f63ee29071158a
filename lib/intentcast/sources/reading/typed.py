"""The columns in which times and amounts of a typed input reach `with_time` and `with_value` without becoming text.

Where an input has such a type, `read_table` leaves the key's own column null, and fills one of these in its place.
For a text file it fills them too, beside the text, with the times that Arrow can parse several times faster than Spark.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from enum import StrEnum

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.schemas import TIME

TIME_KEYS = ("time",)
AMOUNT_KEYS = ("value", "price", "quantity", "refunded")

_LOCAL = r"(?:19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?"
_ZONED = _LOCAL + r"(?:Z|[+-](?:0\d|1[0-4]):[0-5]\d)"
_EPOCHS = {r"1\d{9}": pa.timestamp("s"), r"1\d{12}": pa.timestamp("ms"), r"1\d{15}": pa.timestamp("us")}


class Typed(StrEnum):
    INSTANT = "instant"
    LOCAL = "local"
    """A date, or a time without a zone. Its column holds it as if it were in UTC."""
    NUMBER = "number"

    def column(self, key: str) -> str:
        return f"_{self}_{key}"

    @property
    def type(self) -> pa.DataType:
        return pa.float64() if self is Typed.NUMBER else TIME


def typed_forms(key: str, times: Collection[str]) -> tuple[Typed, ...]:
    """Return the typed columns that go with `key`. `times` are the keys of times."""
    return (Typed.INSTANT, Typed.LOCAL) if key in times else (Typed.NUMBER,) if key in AMOUNT_KEYS else ()


def typed_as(key: str, kind: pa.DataType, times: Collection[str]) -> Typed | None:
    """Return how the column `key` of this type is passed on, or None if it becomes text."""
    if key in times and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return Typed.INSTANT if getattr(kind, "tz", None) else Typed.LOCAL
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return Typed.NUMBER if key in AMOUNT_KEYS and is_number else None


def plain_times(key: str, texts: pa.Array) -> dict[str, pa.Array]:
    """Return a typed column of those `texts` that are plain ISO 8601 or epoch times, in the spelling of the first."""
    first = next(iter(texts[:100].drop_null().to_pylist()), "")
    for spelling, kind in ({_ZONED: TIME, _LOCAL: pa.timestamp("us")} | _EPOCHS).items():
        if re.fullmatch(spelling, first):
            plain = pc.if_else(pc.match_substring_regex(texts, f"^{spelling}$"), texts, None)
            how = Typed.LOCAL if spelling == _LOCAL else Typed.INSTANT
            # One impossible date leaves them all to `with_time`.
            with suppress(pa.ArrowInvalid):
                return {
                    how.column(key): (plain.cast(pa.int64()) if spelling in _EPOCHS else plain).cast(kind).cast(TIME)
                }
    return {}


def typed_value(records: DataFrame, key: str, how: Typed) -> Column:
    """Return the typed column of `key`, or null if the records have none."""
    if how.column(key) in records.columns:
        return F.col(how.column(key))
    return F.lit(None).cast("double" if how is Typed.NUMBER else "timestamp")


def without_typed(records: DataFrame, key: str) -> DataFrame:
    return records.drop(*(how.column(key) for how in Typed))
