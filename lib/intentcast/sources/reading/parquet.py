"""Reads typed inputs with all their columns: Parquet files, whose columns may differ, and slices of tables."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.locations import spark_uri
from intentcast.sources.catalog import slice_records
from intentcast.sources.files import LogFile
from intentcast.sources.reading.blocks import Split
from intentcast.sources.reading.catalog_table import table_schema
from intentcast.sources.reading.parquet_batches import parquet_batches, parquet_splits, stored_schema
from intentcast.sources.reading.splits import read_splits
from intentcast.sources.rows import DAMAGED_FILE
from intentcast.sources.slicing import column
from intentcast.sources.streams import is_archived
from intentcast.spark import literal_path

_SCHEME = r"^[a-z0-9]+:/*+"


def parquet_schema(file: LogFile) -> pa.Schema:
    """Return the file's columns with those of its partition folders, or all those of its table."""
    if file.table:
        return table_schema(file.table.rows)
    if file.delta:
        return file.delta.schema
    stored = stored_schema(file)
    return pa.schema([*stored, *(file.partition_field(name) for name in file.partition if name not in stored.names)])


def read_parquet(spark: SparkSession, files: Sequence[LogFile]) -> list[tuple[LogFile, DataFrame]]:
    """Group the files of one listing by schema, and return each group's first file and its records.

    The records have `file`, `line` and `problem`, and the file's own columns in the struct `record`.
    """
    if any(file.table for file in files):
        return [(files[0], slice_records(files))]
    for_spark: dict[tuple[pa.Schema, tuple[str, ...]], list[LogFile]] = {}
    for_arrow: dict[pa.Schema, list[LogFile]] = {}
    for file in files:
        # Spark's reader knows nothing of deletion vectors, column mapping or archives.
        if file.has_deletions or (file.delta and file.delta.maps_columns) or is_archived(file.uri):
            for_arrow.setdefault(parquet_schema(file), []).append(file)
        else:
            for_spark.setdefault((stored_schema(file), tuple(file.partition)), []).append(file)
    return [(group[0], _read_by_spark(spark, group)) for group in for_spark.values()] + [
        (group[0], _read_by_arrow(spark, group, schema)) for schema, group in for_arrow.items()
    ]


def _read_by_spark(spark: SparkSession, files: list[LogFile]) -> DataFrame:
    read, first = spark.read.parquet(*(literal_path(spark_uri(file.uri)) for file in files)), files[0]

    # A join with the names would make Spark read and copy every field of the record, wanted or not.
    folders = re.sub(_SCHEME, "", first.uri).count("/") - first.name.count("/")
    name = F.regexp_replace("_metadata.file_path", f"{_SCHEME}(?:[^/]*+/){{{folders}}}", "")
    # Spark reports a percent-encoded URI in which "+" is literal, but `url_decode` would turn it into a space.
    name = F.url_decode(F.replace(name, F.lit("+"), F.lit("%2B")))
    added = [one for one in first.partition if first.delta or one not in read.columns]
    columns = [column(one) for one in read.columns if one not in added]
    rows = read.select(*columns, name.alias("_file"), (F.col("_metadata.row_index") + 1).alias("_line"))
    if added:
        schema = pa.schema([("_file", pa.string()), *map(first.partition_field, added)])
        values = pa.Table.from_pylist([{"_file": file.name} | file.partition for file in files], schema)
        rows = rows.join(F.broadcast(spark.createDataFrame(values)), "_file", "left")
    return rows.select(
        F.col("_file").alias("file"),
        F.col("_line").alias("line"),
        F.lit(None).cast("string").alias("problem"),
        F.struct(*(column(one) for one in rows.columns if one not in ("_file", "_line"))).alias("record"),
    )


def _read_by_arrow(spark: SparkSession, files: list[LogFile], columns: pa.Schema) -> DataFrame:
    record = pa.struct(field.with_nullable(True) for field in columns)
    schema = pa.schema({"file": pa.string(), "line": pa.int64(), "problem": pa.string(), "record": record})
    splits = [split for file in files for split in parquet_splits(file)]
    return read_splits(spark, splits, partial(_records, schema), schema)


def _records(schema: pa.Schema, split: Split) -> Iterator[pa.RecordBatch]:
    fields = list(schema.field("record").type)
    for lines, values in parquet_batches(split, [(field.name,) for field in fields]):
        problem = pa.repeat(pa.scalar(DAMAGED_FILE if values is None else None, pa.string()), len(lines))
        values = values or [pa.nulls(len(lines))] * len(fields)
        typed = [one.cast(field.type) for one, field in zip(values, fields, strict=True)]
        record = pa.StructArray.from_arrays(typed, fields=fields)
        yield pa.record_batch([pa.repeat(split.file.name, len(lines)), lines, problem, record], schema=schema)
