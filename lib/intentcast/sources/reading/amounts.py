"""Turns the text of an amount of money into a number."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.sources import Source
from intentcast.sources.cleaning import finite
from intentcast.sources.reading.typed import Typed, typed_value, without_typed
from intentcast.sources.rows import AMBIGUOUS_AMOUNT

_DECORATION = r"[\s\u00a0\u202f'\u2019\p{Sc}]|^[A-Z]{3}|[A-Z]{3}$"
# Accountants put a negative amount in brackets, SAP puts the sign last, and some locales have their own minus sign.
_NEGATIVE = r"^\((.+)\)$|^(.+)-$|^\u2212(.+)$"
_EITHER = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def _number(text: Column, decimal: str) -> Column:
    thousands = "," if decimal == "." else "."
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d\d\d?)*[{thousands}]\d{{3}}"
    shape = rf"^[-+]?(?:\d*|{grouped})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?$"
    return F.when(text.rlike(shape), F.translate(text, decimal + thousands, ".")).try_cast("double")


def _bare(text: Column) -> Column:
    undecorated = F.regexp_replace(F.when(F.length(text) < 100, text), _DECORATION, "")
    return F.regexp_replace(undecorated, _NEGATIVE, "-$1$2$3")


def _parsed(bare: Column, source: Source) -> Column:
    return F.coalesce(*(_number(bare, mark) for mark in (",." if source.decimal == "," else ".,")))


def _is_ambiguous(bare: Column, source: Source) -> Column:
    return bare.rlike(_EITHER) & F.lit(source.decimal is None)


def amount_of(text: Column, source: Source) -> Column:
    """Return the text as a number, or null if it is none or is ambiguous."""
    return F.when(~_is_ambiguous(_bare(text), source), _parsed(_bare(text), source))


def with_value(records: DataFrame, source: Source, name: str = "value") -> DataFrame:
    """Turn the text in column `name` into a number, or null, and note an ambiguous one in `problem`."""
    text = F.col(name)
    bare = records.withColumn(name, _bare(text))
    number = F.coalesce(finite(typed_value(records, name, Typed.NUMBER)), _parsed(text, source))
    problem = F.coalesce("problem", F.when(_is_ambiguous(text, source), AMBIGUOUS_AMOUNT))
    return without_typed(bare.withColumns({name: number, "problem": problem}), name)
