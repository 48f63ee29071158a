"""The columns in which times and amounts of a typed input reach `with_time` and `with_value` without becoming text.

Where an input has such a type, `read_table` leaves the key's own column null, and fills one of these in its place.
"""

from collections.abc import Collection
from enum import StrEnum

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.schemas import TIME

TIME_KEYS = ("time",)
AMOUNT_KEYS = ("value", "quantity", "refunded")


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


def typed_value(records: DataFrame, key: str, how: Typed) -> Column:
    """Return the typed column of `key`, or null if the records have none."""
    if how.column(key) in records.columns:
        return F.col(how.column(key))
    return F.lit(None).cast("double" if how is Typed.NUMBER else "timestamp")


def without_typed(records: DataFrame, key: str) -> DataFrame:
    return records.drop(*(how.column(key) for how in Typed))
