"""Turns a table's files into a Spark DataFrame."""

from collections.abc import Iterable, Sequence
from datetime import date
from weakref import WeakKeyDictionary

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.locations import AnyPath, spark_uri
from intentcast.spark import conformed, literal_path, spark_schema
from intentcast.storage.declaration import Table
from intentcast.storage.delta import Snapshot

_READS_DELTA: WeakKeyDictionary[SparkSession, bool] = WeakKeyDictionary()


def reads_delta(spark: SparkSession, folder: AnyPath) -> bool:
    """Return whether the session has a Delta reader of its own. It is tried once, on the table in `folder`."""
    if spark not in _READS_DELTA:
        try:
            _READS_DELTA[spark] = bool(spark.read.format("delta").load(spark_uri(folder)).columns)
        except (PySparkException, Py4JError):
            _READS_DELTA[spark] = False
    return _READS_DELTA[spark]


def read_days(
    spark: SparkSession, table: Table, folder: AnyPath, snapshot: Snapshot, days: Sequence[date]
) -> DataFrame:
    """Return these days of a snapshot of the table in `folder`."""
    paths = [file.path for day in days for file in snapshot.days[day] if file.rows != 0]
    # Databricks refuses to read the files of a Delta table as plain Parquet.
    if paths and snapshot.version is not None and reads_delta(spark, folder):
        rows = spark.read.format("delta").option("versionAsOf", snapshot.version).load(spark_uri(folder))
        stored = {name: F.col(name) for name in table.columns.names if name in set(rows.columns)}
        return rows.where(F.col("day").isin(list(days))).select(*conformed(table.columns, stored), "day")
    return read_files(spark, table, folder, paths)


def read_files(spark: SparkSession, table: Table, folder: AnyPath, paths: Iterable[str]) -> DataFrame:
    """Return the table's columns and `day` from the Parquet files at these paths below `folder`."""
    schema, base = spark_schema(table.columns).add("day", "date"), spark_uri(folder)
    if not (uris := [literal_path(f"{base}/{path}") for path in paths]):
        return spark.range(0).select(*(F.lit(None).cast(f.dataType).alias(f.name) for f in schema)).limit(0)
    rows = spark.read.schema(schema).option("basePath", base).parquet(*uris)
    # Staged files may be partitioned by a further column.
    return rows.select(schema.names) if uris[0].count("/") > base.count("/") + 2 else rows
