"""Parquet as a table of texts, with dotted names for nested fields.

PyArrow does the reading, because it knows every type of timestamp and needs no two files to be alike.
"""

import json
from collections.abc import Iterable, Iterator, Sequence

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from intentcast.sources.files import LogFile
from intentcast.sources.reading.lines import in_batches

FieldPath = tuple[str, ...]

_BATCH_ROWS = 16_384
_EXACT_IN_A_FLOAT = 2**53


def field_paths(fields: Iterable[pa.Field]) -> list[FieldPath]:
    """Return the paths of the top-level columns in order, followed by those of their nested fields."""
    structs = [field for field in fields if pa.types.is_struct(field.type)]
    inner = [(field.name, *path) for field in structs for path in field_paths(field.type)]
    return [(field.name,) for field in fields] + inner


def parquet_batches(file: LogFile, paths: Sequence[FieldPath | None], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Yield batches of `file`, `line`, `problem` and the fields at `paths` as strings. A missing field is null."""
    store, location = fsspec.url_to_fs(file.uri)
    done = 0
    try:
        with store.open(location) as stream:
            parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
            # Spark and Hive write UTC instants in this legacy type, which PyArrow reads as times without a zone.
            instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}
            stored = {*field_paths(parquet.schema_arrow)}
            names = list({".".join(path) for path in paths if path and path in stored})
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=names):
                nulls = pa.nulls(len(batch), pa.string())
                texts = []
                for path in paths:
                    if path and file.delta and path[0] in file.partition:
                        value = pa.scalar(file.partition[path[0]], file.delta.schema.field(path[0]).type)
                        texts.append(_texts(pa.repeat(value, len(batch)), instants=False))
                    elif path and path in stored:
                        texts.append(_texts(_field(batch, path), ".".join(path) in instants))
                    else:
                        texts.append(nulls)
                lines = np.arange(done, done + len(batch)) + 1
                yield pa.record_batch([pa.repeat(file.name, len(batch)), lines, nulls, *texts], schema=schema)
                done += len(batch)
    except (pa.ArrowException, OSError):
        yield from in_batches(file.name, [(done, "damaged_file", *[None] * len(paths))], schema)


def _field(batch: pa.RecordBatch, path: FieldPath) -> pa.Array:
    column = batch.column(path[0])
    return pc.struct_field(column, list(path[1:])) if path[1:] else column


def _texts(values: pa.Array, instants: bool) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_timestamp(kind) and (kind.tz or instants):
        in_utc = values.cast(pa.timestamp(kind.unit)).cast(pa.string())
        return pc.binary_join_element_wise(in_utc, "Z", "")
    if pa.types.is_floating(kind):
        # pandas turns whole ids into floats as soon as one is missing.
        values = values.cast(pa.string()).cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), _EXACT_IN_A_FLOAT))
        return pc.coalesce(pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string()), values.cast(pa.string()))
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return pa.array(map(_text, values.to_pylist()), pa.string())
    return values.cast(pa.string())


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    return None if value is None else str(value)
