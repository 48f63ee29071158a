"""Gives a catalog table's columns the same text and types as those of a Parquet file, in Spark alone."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, StructType, VariantType

from intentcast.sources.catalog import slice_records
from intentcast.sources.files import LogFile
from intentcast.sources.reading.parquet_batches import FieldPath, field_paths
from intentcast.sources.reading.texts import EXACT_IN_A_FLOAT
from intentcast.sources.reading.typed import Typed
from intentcast.sources.slicing import column
from intentcast.spark import conformed


def table_schema(rows: DataFrame) -> pa.Schema:
    """Return the table's columns in Arrow's types. One that Arrow lacks counts as text."""
    return pa.schema(_arrow_type(rows.schema))


def _arrow_type(kind: DataType) -> pa.DataType:
    if isinstance(kind, StructType):
        return pa.struct((field.name, _arrow_type(field.dataType)) for field in kind)
    try:
        return pa.string() if isinstance(kind, VariantType) else to_arrow_type(kind)
    except PySparkException:
        return pa.string()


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
