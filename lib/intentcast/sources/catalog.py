"""Finds the slices that a `table` setting stands for. Each is read, replaced and withdrawn as a file is."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.day_column import day_column
from intentcast.sources.files import LogFile
from intentcast.sources.slicing import NULL, OTHER, DayColumn, TableSlice, column
from intentcast.sources.streams import TABLE_SCHEME

Days = tuple[date | None, date]
"""A first day, if there is one, and a last."""

_LINES = 10**12


def whole_table(spark: SparkSession, name: str, section: str, summarised: bool = True) -> LogFile:
    """Return the table of orders or of customers as one slice. Its size and checksum take a Spark job."""
    rows = _open(spark, name, section)
    size, checksum = rows.agg(*_summary(rows)).collect()[0] if summarised else (0, "")
    return LogFile(TABLE_SCHEME + name, _whole_name(section), size, str(checksum), table=TableSlice(rows))


def log_slices(
    spark: SparkSession, logs: Logs, days: Days | None = None, known: Mapping[str, tuple[int, str]] = {}
) -> list[LogFile]:
    """Return the slices that the table of logs has now.

    With `days`, no others are read, and they are taken to be as `known` has them: a size and a checksum, by name.
    """
    assert logs.table
    rows = whole = _open(spark, logs.table, "logs")
    by = day_column(rows, _partitions(spark, logs.table), str(logs.columns.time) if logs.columns else None)
    keys = {}
    if by and days and all(name.startswith(f"{by.name}=") for name in known):
        keys = {name.removeprefix(f"{by.name}="): summary for name, summary in known.items()}
        rows = rows.where((by.between(*days) & by.day.isNotNull()) | column(by.name).isNull())
    groups = rows.groupBy((by.key if by else F.lit("")).alias("slice")).agg(*_summary(rows))
    found = {key: (size, str(checksum)) for key, size, checksum in groups.collect()}
    if days:
        # Only a scan of the whole table can tell whether a day before all that were seen is deleted or has expired.
        seen = list(found)
        found |= {key: keys[key] for key in keys if not _is_within(key, days) or precedes_all(key, seen)}
    if not found:
        if days and by:
            return log_slices(spark, logs)
        raise UserError(f"The table {logs.table} has no rows.\nLoad it, or check table under [logs].")
    return [
        LogFile(TABLE_SCHEME + logs.table, _name(by, key), *found[key], table=TableSlice(whole, by, key))
        for key in sorted(found)
    ]


def slice_records(slices: Sequence[LogFile]) -> DataFrame:
    """Return `file`, `line`, `problem` and the struct `record`, for the rows of some slices of one table.

    A table's rows have no order, so `line` is a hash of the row, which no other row and no rerun changes.
    """
    parts = [file.table for file in slices if file.table]
    rows, by = parts[0].rows, parts[0].by
    if by:
        rows = rows.where(by.among([part.key for part in parts]))
    return rows.select(
        (F.concat(F.lit(f"{by.name}="), by.key) if by else F.lit(slices[0].name)).alias("file"),
        (F.pmod(_row_hash(rows), F.lit(_LINES - 1)) + 1).alias("line"),
        F.lit(None).cast("string").alias("problem"),
        F.struct(*map(column, rows.columns)).alias("record"),
    )


def precedes_all(name: str, others: Iterable[str]) -> bool:
    """Return whether a slice is of a day before those of all the others. Each is given by its name or its key."""
    day, *days = (one.rpartition("=")[2] for one in (name, *others))
    return day[:1].isdigit() and all(day < other for other in days if other[:1].isdigit())


def _name(by: DayColumn | None, key: str) -> str:
    return f"{by.name}={key}" if by else _whole_name("logs")


def _whole_name(section: str) -> str:
    return f"the table of {section}"


def _is_within(key: str, days: Days) -> bool:
    return key == NULL or (key != OTHER and (days[0] or date.min) <= date.fromisoformat(key) <= days[1])


def _open(spark: SparkSession, name: str, section: str) -> DataFrame:
    # A session remembers a table's files, and would miss those that others have written. A platform may refuse this.
    with suppress(PySparkException):
        spark.catalog.refreshTable(name)
    try:
        rows = spark.table(name)
        names = [one.lower() for one in rows.columns]
    except AnalysisException as error:
        cause = str(error).strip().splitlines()[0][:300]
        raise UserError(
            f"Spark cannot read the table {name}: {cause}\n"
            f'Set table under [{section}] to a table or view that this session can read, as "catalog.schema.name".'
        ) from error
    if twice := sorted({one for one in names if names.count(one) > 1}):
        raise UserError(f'The table {name} has several columns called "{twice[0]}". Rename all but one.')
    return rows


def _partitions(spark: SparkSession, name: str) -> list[str]:
    with suppress(PySparkException):
        return [one.name for one in spark.catalog.listColumns(name) if one.isPartition]
    return []


def _summary(rows: DataFrame) -> list[Column]:
    """Return a count, and a checksum that does not depend on the order of the rows."""
    return [F.count("*"), F.sum(_row_hash(rows).cast("decimal(20,0)"))]


def _row_hash(rows: DataFrame) -> Column:
    # Spark hashes neither maps nor variants, and its hash skips a null as if the column were not there.
    values = [
        F.to_json(F.struct(column(name))) if "map<" in kind or "variant" in kind else column(name)
        for name, kind in rows.dtypes
    ]
    return F.xxhash64(*values, *(column(name).isNull() for name in rows.columns))
