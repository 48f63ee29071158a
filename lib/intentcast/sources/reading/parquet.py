"""Reads Parquet files whose columns may differ from one file to the next."""

import re
from collections.abc import Sequence

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.sources.files import LogFile
from intentcast.spark import literal_path

_SCHEME = r"^[a-z0-9]+:/*+"


def parquet_schema(file: LogFile) -> pa.Schema:
    """Return the file's columns, or all those of its Delta table."""
    return file.delta.schema if file.delta else _stored_schema(file)


def _stored_schema(file: LogFile) -> pa.Schema:
    store, path = fsspec.url_to_fs(file.uri)
    try:
        with store.open(path) as stream:
            return pq.read_schema(stream).remove_metadata()
    except (pa.ArrowException, OSError) as error:
        raise UserError(
            f"{file.name} cannot be read as Parquet: {error}\n"
            "Wait for its upload to finish, deliver it again, or move it away."
        ) from error


def read_parquet(spark: SparkSession, files: Sequence[LogFile]) -> list[tuple[LogFile, DataFrame]]:
    """Group the files of one listing by schema, and return each group's first file and its records.

    The records have `file`, `line` and `problem`, and the file's own columns in the struct `record`.
    """
    alike: dict[tuple[pa.Schema, tuple[str, ...]], list[LogFile]] = {}
    for file in files:
        alike.setdefault((_stored_schema(file), tuple(file.partition)), []).append(file)
    return [(group[0], _records(spark, group)) for group in alike.values()]


def _records(spark: SparkSession, files: list[LogFile]) -> DataFrame:
    read = spark.read.parquet(*(literal_path(file.uri) for file in files))

    # A join with the names would make Spark read and copy every field of the record, wanted or not.
    folders = re.sub(_SCHEME, "", files[0].uri).count("/") - files[0].name.count("/")
    name = F.regexp_replace("_metadata.file_path", f"{_SCHEME}(?:[^/]*+/){{{folders}}}", "")
    # Spark reports a percent-encoded URI in which "+" is literal, but `url_decode` would turn it into a space.
    name = F.url_decode(F.replace(name, F.lit("+"), F.lit("%2B")))
    columns = [read[f"`{column}`"] for column in read.columns if column not in files[0].partition]
    rows = read.select(*columns, name.alias("_file"), (F.col("_metadata.row_index") + 1).alias("_line"))
    if (source := files[0].delta) and files[0].partition:
        schema = pa.schema([("_file", pa.string()), *map(source.schema.field, files[0].partition)])
        values = pa.Table.from_pylist([{"_file": file.name} | file.partition for file in files], schema)
        rows = rows.join(F.broadcast(spark.createDataFrame(values)), "_file", "left")
    return rows.select(
        F.col("_file").alias("file"),
        F.col("_line").alias("line"),
        F.lit(None).cast("string").alias("problem"),
        F.struct(*(f"`{column}`" for column in rows.columns if column not in ("_file", "_line"))).alias("record"),
    )
