"""Small Spark expressions for schemas, local days and deterministic hashes."""

import re
from collections.abc import Mapping
from datetime import timedelta
from functools import reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType


def spark_schema(columns: pa.Schema) -> StructType:
    return from_arrow_schema(columns)


def conformed(columns: pa.Schema, given: Mapping[str, Column]) -> list[Column]:
    """Return one expression for each of `columns`, cast to its type. Columns that are not in `given` are null."""
    if unknown := set(given) - set(columns.names):
        raise KeyError(f"Not in the schema: {sorted(unknown)}")
    return [given.get(f.name, F.lit(None)).cast(f.dataType).alias(f.name) for f in spark_schema(columns)]


def union(frames: list[DataFrame], fill_missing: bool = False) -> DataFrame:
    """Return the union of `frames`, matching columns by name. With `fill_missing`, a column that one lacks is null."""
    return reduce(lambda rows, more: rows.unionByName(more, allowMissingColumns=fill_missing), frames)


def literal_path(uri: str) -> str:
    """Return `uri` with glob characters escaped, because Spark reads a path such as `a[1].parquet` as a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)


def day_of(time: Column, zone: str) -> Column:
    """Return the date of a timestamp in the time zone `zone`."""
    return F.to_date(F.from_utc_timestamp(time, zone))


def start_of(day: Column, zone: str) -> Column:
    """Return the first instant of `day` in the time zone `zone`."""
    return F.to_utc_timestamp(day.cast("timestamp"), zone)


def end_of(day: Column, zone: str) -> Column:
    """Return the last microsecond of `day` in the time zone `zone`."""
    return start_of(F.date_add(day, 1), zone) - F.lit(timedelta(microseconds=1))


def hash_share(purpose: str, *keys: Column | str) -> Column:
    """Return a deterministic hash of `keys` in [0, 1). Samples drawn for different purposes are independent."""
    return F.pmod(F.xxhash64(F.lit(purpose), *keys), F.lit(2**40)) / 2**40


def first_text(*texts: Column | str) -> Column:
    """Return the first of `texts` that is neither null nor empty."""
    return F.coalesce(*(F.nullif(text, F.lit("")) for text in texts))


def value_in(facts: str, name: str) -> Column:
    """Return the value of `name` from the array column `facts`, which holds strings such as `device=mobile`."""
    found = F.get(F.filter(facts, lambda text: text.startswith(f"{name}=")), 0)
    return F.substr(found, F.lit(len(name) + 2))
