"""Reads a warehouse: Parquet at `<table>/day=YYYY-MM-DD/`, beside a few JSON records."""

import secrets
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.schemas import Table
from intentcast.spark import literal_path, spark_schema, union
from intentcast.storage.integrity import check_contents

FORMAT_VERSION = 2
IDENTITY = "_warehouse.json"
EMPTY = "empty.parquet"
"""The one file of a day without rows."""

Record = TypeVar("Record", bound=BaseModel)


class Identity(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    hash_key: str = Field(default_factory=lambda: secrets.token_hex(32))
    """Keys the hash that stands in for an address in access logs."""


def day_folder(table: Table, day: date) -> Path:
    return Path(table.name, f"day={day}")


def spark_uri(path: Path) -> str:
    """Without the scheme, a cluster would look on its default file system."""
    return f"file://{path}"


def read_folders(spark: SparkSession, table: Table, folders: list[Path]) -> DataFrame:
    """The table's rows in the given day folders, with their `day`."""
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
    def __init__(self, location: str | Path) -> None:
        if "://" in str(location):
            raise UserError(
                f"The warehouse cannot be at {location}: it needs a folder that can be renamed atomically and "
                "a file that can be locked, or readers could see half a day.\n"
                "Set path under [warehouse] to a local disk or a shared mount such as NFS."
            )
        self.root = Path(location)

    def days(self, table: Table) -> list[date]:
        folders = (self.root / table.name).glob("day=????-??-??")
        return sorted(date.fromisoformat(folder.name.removeprefix("day=")) for folder in folders)

    def days_with_rows(self, table: Table) -> list[date]:
        return [day for day in self.days(table) if not (self.root / day_folder(table, day) / EMPTY).exists()]

    def of_every_outcome(self, *tables: Table) -> list[Table]:
        """These, and those like them that are stored for other outcomes, even ones that the settings have lost."""
        others = [(table, folder) for table in tables for folder in sorted(self.root.glob(f"{table.name}_*/"))]
        return [*tables, *(Table(folder.name, table.columns) for table, folder in others)]

    def read(self, spark: SparkSession, table: Table, days: Iterable[date] | None = None) -> DataFrame:
        """Those of `days` that the table has, or all of it."""
        folders = (self.root / day_folder(table, day) for day in sorted(self.days(table) if days is None else days))
        return read_folders(spark, table, [folder for folder in folders if folder.exists()])

    def record(self, name: str, kind: type[Record]) -> Record:
        """A JSON record, or an empty one where none has been written."""
        path = self.root / name
        try:
            return kind.model_validate_json(path.read_bytes()) if path.exists() else kind()
        except ValidationError as error:
            raise UserError(f"{path} is damaged. Restore it from a backup.") from error

    @property
    def identity(self) -> Identity:
        return self.record(IDENTITY, Identity)
