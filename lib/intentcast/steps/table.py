"""`Project.table`: a published table as a Spark DataFrame."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING

from intentcast.cluster import any_spark
from intentcast.config.site import Site
from intentcast.errors import UserError, suggestion
from intentcast.storage.warehouse import Warehouse

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def table(site: Site, name: str, day: date | None, spark: SparkSession | None) -> DataFrame:
    """Return the rows of one day, or of all, with the column `day`. Raise if the table or the day is not stored."""
    warehouse = Warehouse.existing(site.warehouse.path)
    tables = {one.name: one for one in warehouse.tables() if one.is_public and warehouse.days(one)}
    if name not in tables:
        raise UserError(f'The warehouse has no table "{name}". {suggestion(name, tables)}')
    days = warehouse.days(tables[name])
    if day and day not in days:
        raise UserError(f"The table {name} has no day {day}. Its days are from {days[0]} to {days[-1]}.")
    return warehouse.read(any_spark(site.spark, spark), tables[name], [day] if day else days)
