"""Registers the tables in a Hive catalog, so that they can be queried by name. The files stay where they are."""

from datetime import date

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from intentcast.errors import UserError
from intentcast.spark import spark_schema
from intentcast.storage.declaration import Table
from intentcast.storage.tables import RUNS
from intentcast.storage.warehouse import Warehouse, spark_uri

_OWNER, _LAYOUT = "intentcast.storage", "intentcast.layout"


def register_tables(spark: SparkSession, warehouse: Warehouse, database: str, run_day: date) -> None:
    """Create or update an external table in `database` for each public table of the warehouse.

    `run_day` is the partition of `runs` that this run's own record is about to be written to.
    """
    if spark.conf.get("spark.sql.catalogImplementation") != "hive":
        raise UserError(
            "The tables were written but not registered, since this Spark session has no Hive catalog.\n"
            "Start it with spark.sql.catalogImplementation=hive, or remove catalog under [warehouse]."
        )
    try:
        _register(spark, warehouse, database, run_day)
    except (PySparkException, Py4JError) as error:
        raise UserError(
            f"The tables were written but not registered. The catalog says: {str(error).splitlines()[0][:300]}\n"
            "Check that the metastore is running and free. The next command registers them."
        ) from error


def _register(spark: SparkSession, warehouse: Warehouse, database: str, run_day: date) -> None:
    if not spark.catalog.databaseExists(database):
        spark.sql(f"create database `{database}`")
    for table in dict.fromkeys([*(one for one in warehouse.tables() if one.is_public), RUNS]):
        if days := {*warehouse.days(table), *([run_day] if table is RUNS else [])}:
            name = f"`{database}`.`{table.name}`"
            _create(spark, warehouse, table, name)
            _set_days(spark, name, days)


def _create(spark: SparkSession, warehouse: Warehouse, table: Table, name: str) -> None:
    place = spark_uri(warehouse.root / table.name)
    columns = ", ".join(f"`{field.name}` {field.dataType.simpleString()}" for field in spark_schema(table.columns))
    ours = {_OWNER: warehouse.identity.id, _LAYOUT: f"{place} {columns}"}
    if spark.catalog.tableExists(name):
        found = {row.key: row.value for row in spark.sql(f"show tblproperties {name}").collect()}
        if found.get(_OWNER) != ours[_OWNER]:
            raise UserError(
                f"The tables were written, but the catalog's {name} is not this warehouse's, and was left alone.\n"
                "Set catalog under [warehouse] to a database of its own."
            )
        if found.get(_LAYOUT) == ours[_LAYOUT]:
            return
        # The warehouse has moved or gained a column. A table with a location is external, so this deletes no file.
        spark.sql(f"drop table {name}")
    properties = ", ".join(f"{_sql_literal(key)} = {_sql_literal(value)}" for key, value in ours.items())
    spark.sql(
        f"create table {name} ({columns}, day date) using parquet partitioned by (day) "
        f"location {_sql_literal(place)} tblproperties ({properties})"
    )
    spark.sql(f"msck repair table {name}")


def _set_days(spark: SparkSession, name: str, days: set[date]) -> None:
    known = {date.fromisoformat(row[0].removeprefix("day=")) for row in spark.sql(f"show partitions {name}").collect()}
    for verb, joint, changed in (("add if not exists", " ", days - known), ("drop if exists", ", ", known - days)):
        if changed:
            partitions = joint.join(f"partition (day = '{day}')" for day in sorted(changed))
            spark.sql(f"alter table {name} {verb} {partitions}")
    spark.catalog.refreshTable(name)


def _sql_literal(value: str) -> str:
    """Return `value` as an SQL string literal, because these clauses do not accept bound parameters."""
    return "'" + "".join(f"\\u{ord(mark):04x}" if mark in "\\'$" else mark for mark in value) + "'"
