"""Reads a warehouse: Parquet at `<table>/day=YYYY-MM-DD/`, beside a few JSON records."""

import operator
import secrets
from collections.abc import Iterable
from datetime import date
from functools import reduce
from pathlib import Path
from typing import TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pydantic import BaseModel, Field, ValidationError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.spark import literal_path, spark_schema, union
from intentcast.storage.declaration import Origin, Table
from intentcast.storage.integrity import check_contents
from intentcast.storage.tables import declaration_of

FORMAT_VERSION = 2
IDENTITY = "_warehouse.json"
EMPTY = "empty.parquet"
"""The one file of a day without rows."""

Record = TypeVar("Record", bound=BaseModel)


class Identity(BaseModel):
    """A warehouse's format version, unique id and secret key."""

    format_version: int = FORMAT_VERSION
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    hash_key: str = Field(default_factory=lambda: secrets.token_hex(32))
    """The key of the hashes that replace IP addresses in access logs and the ids of forgotten people."""


def day_folder(table: Table, day: date) -> Path:
    """Return the path of a day's partition, relative to the warehouse."""
    return Path(table.name, f"day={day}")


def spark_uri(path: Path) -> str:
    """Return a `file://` URI. Without the scheme, a cluster would look on its default file system."""
    return f"file://{path}"


def read_folders(spark: SparkSession, table: Table, folders: list[Path]) -> DataFrame:
    """Return the table's rows in the given day folders, with their `day`."""
    schema = spark_schema(table.columns).add("day", "date")
    if not folders:
        return spark.range(0).select(*(F.lit(None).cast(f.dataType).alias(f.name) for f in schema)).limit(0)
    by_table: dict[Path, list[str]] = {}
    for folder in folders:
        check_contents(folder)
        by_table.setdefault(folder.parent, []).append(literal_path(spark_uri(folder)))
    parts = [
        spark.read.schema(schema).option("basePath", spark_uri(base)).parquet(*paths)
        for base, paths in by_table.items()
    ]
    return union(parts)


class Warehouse:
    """Read access to the tables and JSON records in a warehouse folder."""

    def __init__(self, location: str | Path) -> None:
        if "://" in str(location):
            raise UserError(
                f"The warehouse cannot be at {location}: it needs a folder that can be renamed atomically and "
                "a file that can be locked, or readers could see half a day.\n"
                "Set path under [warehouse] to a local disk or a shared mount such as NFS."
            )
        self.root = Path(location)

    @classmethod
    def existing(cls, location: str | Path) -> "Warehouse":
        """Return the warehouse for reading. Raise if no command has made it yet."""
        warehouse = cls(location)
        if not (warehouse.root / IDENTITY).exists():
            raise UserError(f"There is no warehouse at {warehouse.root} yet.\nStart with `intentcast run`.")
        return warehouse

    def days(self, table: Table) -> list[date]:
        """Return the table's stored days in order, including empty ones."""
        folders = (self.root / table.name).glob("day=????-??-??")
        return sorted(date.fromisoformat(folder.name.removeprefix("day=")) for folder in folders)

    def days_with_rows(self, table: Table) -> list[date]:
        """Return the table's stored days in order, excluding empty ones."""
        return [day for day in self.days(table) if not (self.root / day_folder(table, day) / EMPTY).exists()]

    def tables(self, *origins: Origin) -> list[Table]:
        """Return the stored tables, or those of these origins, including tables of outcomes no longer configured."""
        found = (declaration_of(folder.name) for folder in sorted(self.root.glob("*/")))
        return [table for table in found if table and (table.origin in origins or not origins)]

    def count_rows(self, table: Table) -> int:
        """Return the table's size from its Parquet footers, without Spark."""
        return sum(pq.read_metadata(path).num_rows for path in (self.root / table.name).glob("day=*/*.parquet"))

    def read(self, spark: SparkSession, table: Table, days: Iterable[date] | None = None) -> DataFrame:
        """Return the table's rows for those of `days` that are stored, or for all days if `days` is None."""
        folders = (self.root / day_folder(table, day) for day in sorted(self.days(table) if days is None else days))
        return read_folders(spark, table, [folder for folder in folders if folder.exists()])

    def lookup(self, table: Table, days: Iterable[date] | None = None, **ids: pd.Series) -> pd.DataFrame:
        """Return, without Spark, the rows that have any of the given values in any of the named columns."""
        wanted = set(self.days_with_rows(table))
        folders = [
            self.root / day_folder(table, day) for day in (wanted if days is None else wanted.intersection(days))
        ]
        for folder in folders:
            check_contents(folder)
        files = [str(path) for folder in folders for path in folder.glob("*.parquet")]
        day = pa.field("day", pa.date32())
        rows = ds.dataset(
            files, table.columns.append(day), "parquet", partitioning=ds.partitioning(pa.schema([day]), flavor="hive")
        )
        matches = (ds.field(name).isin(pa.array(values.dropna().unique(), pa.string())) for name, values in ids.items())
        return rows.to_table(filter=reduce(operator.or_, matches)).to_pandas(types_mapper=pd.ArrowDtype)

    def record(self, name: str, kind: type[Record]) -> Record:
        """Return the JSON record `name` parsed as `kind`, or a default instance if it has not been written."""
        path = self.root / name
        try:
            return kind.model_validate_json(path.read_bytes()) if path.exists() else kind()
        except ValidationError as error:
            raise UserError(f"{path} is damaged. Restore it from a backup.") from error

    @property
    def identity(self) -> Identity:
        return self.record(IDENTITY, Identity)
