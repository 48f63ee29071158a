"""Reads a warehouse: Delta tables with their files at `<table>/day=YYYY-MM-DD/`, beside a few JSON records."""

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
from deltalake.exceptions import DeltaError
from pydantic import BaseModel, Field, ValidationError
from pyspark.sql import DataFrame, SparkSession

from intentcast.errors import UserError
from intentcast.locations import AnyPath, as_path, names_in, store_of
from intentcast.storage.declaration import Origin, Table
from intentcast.storage.delta import DELTA_LOG, Snapshot, read_snapshot
from intentcast.storage.failures import check_store, failures_explained
from intentcast.storage.integrity import check_files
from intentcast.storage.lease import Lease
from intentcast.storage.reading import read_days
from intentcast.storage.tables import declaration_of

FORMAT_VERSION = 2
IDENTITY = "_warehouse.json"

Record = TypeVar("Record", bound=BaseModel)


class Identity(BaseModel):
    """A warehouse's format version, unique id and secret key."""

    format_version: int = FORMAT_VERSION
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    hash_key: str = Field(default_factory=lambda: secrets.token_hex(32))
    """The key of the hashes that replace IP addresses in access logs and the ids of forgotten people."""


def day_folder(table: Table, day: date) -> str:
    """Return the path of a day's partition, relative to the warehouse."""
    return f"{table.name}/day={day}"


def read_record(path: AnyPath, kind: type[Record]) -> Record:
    """Return the JSON file parsed as `kind`, or a default instance if it has not been written."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return kind()
    except ValidationError as error:
        raise UserError(f"{path} is damaged. Restore it from a backup.") from error


class Warehouse:
    """Read access to a warehouse. It keeps to the version of a table that it first saw, or that it committed."""

    def __init__(self, location: str | Path) -> None:
        """Raise if the location's store cannot be used."""
        check_store(str(location))
        self.root = as_path(location)
        self.lease: Lease | None = None
        """It is set while this process is the writer."""
        self._snapshots: dict[str, Snapshot] = {}

    @classmethod
    def existing(cls, location: str | Path) -> "Warehouse":
        """Return the warehouse for reading. Raise if no command has made it yet."""
        warehouse = cls(location)
        if not (warehouse.root / IDENTITY).exists():
            raise UserError(f"There is no warehouse at {warehouse.root} yet.\nStart with `intentcast run`.")
        return warehouse

    def check_format(self) -> None:
        """Raise unless it has the current format, for a caller that cannot upgrade it because it takes no lease."""
        if (version := self.identity.format_version) != FORMAT_VERSION:
            raise UserError(
                f"{self.root} has format {version}, and this needs {FORMAT_VERSION}.\n"
                "Run `intentcast sessionize` once, which upgrades an earlier format."
            )

    def snapshot(self, table: Table) -> Snapshot:
        """Return the table's files."""
        if table.name not in self._snapshots:
            folder = self.root / table.name
            try:
                with failures_explained(self.root):
                    self._snapshots[table.name] = read_snapshot(folder)
            except DeltaError as error:
                raise UserError(
                    f"{folder / DELTA_LOG} cannot be read: {' '.join(str(error).split())[:200]}\n"
                    "Restore it from a backup. Or delete it, and it is made again from the table's files."
                ) from error
        return self._snapshots[table.name]

    def forget_snapshots(self, names: Iterable[str]) -> None:
        """Read these tables' logs again when they are next needed."""
        for name in names:
            self._snapshots.pop(name, None)

    def days(self, table: Table) -> list[date]:
        """Return the table's stored days in order, including empty ones."""
        return list(self.snapshot(table).days)

    def days_with_rows(self, table: Table) -> list[date]:
        """Return the table's stored days in order, excluding empty ones."""
        return [day for day, files in self.snapshot(table).days.items() if any(file.rows != 0 for file in files)]

    def tables(self, *origins: Origin) -> list[Table]:
        """Return the stored tables, or those of these origins, including tables of outcomes no longer configured."""
        found = (declaration_of(name) for name in names_in(self.root) if "." not in name)
        return [table for table in found if table and (table.origin in origins or not origins)]

    def count_rows(self, table: Table, days: Iterable[date] | None = None) -> int:
        """Return the number of rows on these days, or on all, from the table's log."""
        return sum(file.rows or 0 for day in self._stored(table, days) for file in self.snapshot(table).days[day])

    def check(self, table: Table, days: Iterable[date] | None = None) -> list[date]:
        """Return those of `days` that are stored, or all days if it is None. Raise if their files are damaged."""
        stored = self._stored(table, days)
        check_files(self.root / table.name, self.snapshot(table), stored, is_quiet=self.lease is not None)
        return stored

    def read(self, spark: SparkSession, table: Table, days: Iterable[date] | None = None) -> DataFrame:
        """Return the table's rows for those of `days` that are stored, or for all days if `days` is None."""
        return read_days(spark, table, self.root / table.name, self.snapshot(table), self.check(table, days))

    def lookup(self, table: Table, days: Iterable[date] | None = None, **ids: pd.Series) -> pd.DataFrame:
        """Return, without Spark, the rows that have any of the values in any of the named columns, or all rows."""
        stored, (store, base) = self.snapshot(table).days, store_of(self.root / table.name)
        wanted = self.check(table, set(self.days_with_rows(table)).intersection(stored if days is None else days))
        day = pa.field("day", pa.date32())
        rows = ds.dataset(
            [f"{base}/{file.path}" for one in wanted for file in stored[one]],
            table.columns.append(day),
            "parquet",
            store,
            ds.partitioning(pa.schema([day]), flavor="hive"),
        )
        matches = (ds.field(name).isin(pa.array(values.dropna().unique(), pa.string())) for name, values in ids.items())
        found = rows.to_table(filter=reduce(operator.or_, matches) if ids else None)
        return found.to_pandas(types_mapper=pd.ArrowDtype)

    def record(self, name: str, kind: type[Record]) -> Record:
        """Return the JSON record `name` parsed as `kind`, or a default instance if it has not been written."""
        return read_record(self.root / name, kind)

    @property
    def identity(self) -> Identity:
        return self.record(IDENTITY, Identity)

    def _stored(self, table: Table, days: Iterable[date] | None) -> list[date]:
        stored = self.snapshot(table).days
        return list(stored) if days is None else sorted(day for day in set(days) if day in stored)
