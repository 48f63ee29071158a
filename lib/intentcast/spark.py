"""Schemas, days and hashes as Spark has them."""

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
    """One expression for each of `columns`, in its type. Those not given are null."""
    if unknown := set(given) - set(columns.names):
        raise KeyError(f"Not in the schema: {sorted(unknown)}")
    return [given.get(f.name, F.lit(None)).cast(f.dataType).alias(f.name) for f in spark_schema(columns)]


def union(frames: list[DataFrame]) -> DataFrame:
    return reduce(DataFrame.unionByName, frames)


def literal_path(uri: str) -> str:
    """Spark reads every path as a glob, so a file called `a[1].parquet` needs escaping."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)


def day_of(time: Column, zone: str) -> Column:
    return F.to_date(F.from_utc_timestamp(time, zone))


def start_of(day: Column, zone: str) -> Column:
    return F.to_utc_timestamp(day.cast("timestamp"), zone)


def end_of(day: Column, zone: str) -> Column:
    """The day's last instant."""
    return start_of(F.date_add(day, 1), zone) - F.lit(timedelta(microseconds=1))


def hash_share(purpose: str, *keys: Column | str) -> Column:
    """A number in [0, 1) that is the same in every run. Samples for different purposes are independent."""
    return F.pmod(F.xxhash64(F.lit(purpose), *keys), F.lit(2**40)) / 2**40


def first_text(*texts: Column | str) -> Column:
    """The first that is neither null nor empty."""
    return F.coalesce(*(F.nullif(text, F.lit("")) for text in texts))


def value_in(facts: str, name: str) -> Column:
    """From a list of texts such as `device=mobile`."""
    found = F.get(F.filter(facts, lambda text: text.startswith(f"{name}=")), 0)
    return F.substr(found, F.lit(len(name) + 2))
