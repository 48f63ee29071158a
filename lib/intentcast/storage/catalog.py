"""Registers the tables in the session's catalog, so that they can be queried by name. The files stay where they are."""

from datetime import date
from urllib.parse import unquote

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from intentcast.errors import UserError
from intentcast.locations import spark_uri
from intentcast.spark import spark_schema
from intentcast.storage.declaration import Table
from intentcast.storage.delta import ensure_log
from intentcast.storage.reading import reads_delta
from intentcast.storage.tables import RUNS
from intentcast.storage.warehouse import Warehouse

_OWNER, _LAYOUT = "intentcast.warehouse", "intentcast.layout"
"""Table properties. Users' catalogs store these keys, so they cannot change."""


def register_tables(spark: SparkSession, warehouse: Warehouse, database: str, run_day: date) -> None:
    """Create or update an external table in `database` for each public table of the warehouse.

    `run_day` is the partition of `runs` that this run's own record is about to be written to.
    """
    try:
        _register(spark, warehouse, database, run_day)
    except (PySparkException, Py4JError) as error:
        raise UserError(
            f"The tables were written but not registered. The catalog says: {str(error).splitlines()[0][:300]}\n"
            "Check that the catalog is running, and that this account may create tables in it. "
            "The next command registers them."
        ) from error


def _register(spark: SparkSession, warehouse: Warehouse, database: str, run_day: date) -> None:
    ensure_log(warehouse.root / RUNS.name, RUNS)
    as_delta = reads_delta(spark, warehouse.root / RUNS.name)
    if not as_delta and spark.conf.get("spark.sql.catalogImplementation") != "hive":
        raise UserError(
            "The tables were written but not registered, since this Spark session has no Hive catalog.\n"
            "Start it with spark.sql.catalogImplementation=hive, or remove catalog under [warehouse]."
        )
    schema = ".".join(f"`{part}`" for part in database.split("."))
    if not spark.catalog.databaseExists(schema):
        spark.sql(f"create database {schema}")
    for table in (one for one in warehouse.tables() if one.is_public):
        if days := {*warehouse.days(table), *([run_day] if table is RUNS else [])}:
            name = f"{schema}.`{table.name}`"
            if as_delta:
                _create_delta(spark, warehouse, table, name)
            else:
                _create_parquet(spark, warehouse, table, name)
                _set_days(spark, name, days)


def _create_delta(spark: SparkSession, warehouse: Warehouse, table: Table, name: str) -> None:
    """Name the table's location. Its columns and its days then come from its Delta log."""
    place = spark_uri(warehouse.root / table.name)
    if spark.catalog.tableExists(name):
        described = {row[0].lower(): row[1] for row in spark.sql(f"describe table extended {name}").collect()}
        if described.get("provider", "").lower() == "delta" and _is_same(described.get("location", ""), place):
            return
        _check_is_ours(spark, warehouse, name)
        spark.sql(f"drop table {name}")
    spark.sql(f"create table {name} using delta location {_sql_literal(place)}")


def _is_same(location: str, place: str) -> bool:
    """Compare two URIs without their schemes, which a catalog may spell in its own way."""
    found, wanted = (uri.partition(":")[2].strip("/") for uri in (location, place))
    return wanted in (found, unquote(found))


def _check_is_ours(spark: SparkSession, warehouse: Warehouse, name: str) -> dict[str, str]:
    """Return the properties of a catalog's table. Raise unless it is a Parquet table that this warehouse created."""
    found = {row.key: row.value for row in spark.sql(f"show tblproperties {name}").collect()}
    if found.get(_OWNER) != warehouse.identity.id:
        raise UserError(
            f"The tables were written, but the catalog's {name} is not this warehouse's, and was left alone.\n"
            "Set catalog under [warehouse] to a database of its own, or drop that table if it has moved."
        )
    return found


def _create_parquet(spark: SparkSession, warehouse: Warehouse, table: Table, name: str) -> None:
    """Describe the day folders as a Hive table, for a session that cannot read Delta."""
    place = spark_uri(warehouse.root / table.name)
    columns = ", ".join(f"`{field.name}` {field.dataType.simpleString()}" for field in spark_schema(table.columns))
    ours = {_OWNER: warehouse.identity.id, _LAYOUT: f"{place} {columns}"}
    if spark.catalog.tableExists(name):
        if _check_is_ours(spark, warehouse, name).get(_LAYOUT) == ours[_LAYOUT]:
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
