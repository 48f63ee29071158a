"""Gives a catalog table's columns the same text and types as those of a Parquet file, in Spark alone."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as F

from intentcast.schemas import TIME
from intentcast.sources.catalog import slice_records
from intentcast.sources.files import LogFile
from intentcast.sources.reading.parquet_batches import FieldPath, field_paths
from intentcast.sources.reading.texts import EXACT_IN_A_FLOAT
from intentcast.sources.reading.typed import Typed
from intentcast.sources.slicing import column
from intentcast.spark import conformed

_ARROW_TYPES = {
    types.TimestampType: TIME,
    types.TimestampNTZType: pa.timestamp("us"),
    types.DateType: pa.date32(),
    types.IntegralType: pa.int64(),
    types.FloatType: pa.float32(),
    types.DoubleType: pa.float64(),
    types.DecimalType: pa.decimal128(38, 18),
    types.ArrayType: pa.list_(pa.string()),
    types.MapType: pa.map_(pa.string(), pa.string()),
}


def table_schema(rows: DataFrame) -> pa.Schema:
    """Return the table's columns, with types that are only as exact as it takes to choose how each is read."""
    return pa.schema(_arrow_type(rows.schema))


def _arrow_type(kind: types.DataType) -> pa.DataType:
    if isinstance(kind, types.StructType):
        return pa.struct((field.name, _arrow_type(field.dataType)) for field in kind)
    return next((arrow for spark, arrow in _ARROW_TYPES.items() if isinstance(kind, spark)), pa.string())


def table_records(
    slices: Sequence[LogFile], paths: Mapping[str, FieldPath], typed: Mapping[str, Typed], schema: pa.Schema
) -> DataFrame:
    """Return the columns of `schema` for the slices' rows. Each key has the field at its path, or else is null."""
    assert slices[0].table
    kinds = field_paths(table_schema(slices[0].table.rows))
    given = {name: F.col(name) for name in ("file", "line", "problem")}
    for key, path in paths.items():
        value = column("record", *path)
        if key not in typed:
            given[key] = _text(value, kinds[path])
        else:
            given[typed[key].column(key)] = value.cast("string") if pa.types.is_float32(kinds[path]) else value
    return slice_records(slices).select(conformed(schema, given))


def _text(value: Column, kind: pa.DataType) -> Column:
    if pa.types.is_timestamp(kind) and kind.tz:
        return F.date_format(value, "yyyy-MM-dd HH:mm:ss.SSSSSSXXX")
    if pa.types.is_floating(kind):
        whole = value.try_cast("long")
        is_whole = (whole == value) & (F.abs(value) < EXACT_IN_A_FLOAT)
        return F.when(is_whole, whole.cast("string")).otherwise(value.cast("string"))
    return F.to_json(value) if pa.types.is_nested(kind) else value.cast("string")
