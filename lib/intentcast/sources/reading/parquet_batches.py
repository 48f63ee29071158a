"""Reads a Parquet file's typed columns with PyArrow, as its Delta table or its partition folders define them.

PyArrow knows every type of timestamp, and needs no two files to be alike.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from intentcast.errors import UserError
from intentcast.schemas import TIME
from intentcast.sources.delta import as_stored, deleted_rows
from intentcast.sources.files import LogFile
from intentcast.sources.reading import splits
from intentcast.sources.reading.blocks import Split
from intentcast.sources.streams import DAMAGE, open_bytes

FieldPath = tuple[str, ...]

_BATCH_ROWS = 16_384


def field_paths(fields: Iterable[pa.Field]) -> dict[FieldPath, pa.DataType]:
    """Return the types of the top-level columns in order, followed by those of their nested fields, by path."""
    structs = [field for field in fields if pa.types.is_struct(field.type)]
    inner = {(field.name, *path): kind for field in structs for path, kind in field_paths(field.type).items()}
    return {(field.name,): field.type for field in fields} | inner


def field_at(column: pa.Array, path: FieldPath) -> pa.Array:
    """Return the nested field of `column`, which is the first name in `path`."""
    return pc.struct_field(column, list(path[1:])) if path[1:] else column


@contextmanager
def _opened(file: LogFile) -> Iterator[pq.ParquetFile]:
    with open_bytes(file.uri) as stream:
        yield pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")


@contextmanager
def _opened_or_refused(file: LogFile) -> Iterator[pq.ParquetFile]:
    try:
        with _opened(file) as parquet:
            yield parquet
    except DAMAGE as error:
        raise UserError(
            f"{file.name} cannot be read as Parquet: {error}\n"
            "Wait for its upload to finish, deliver it again, or move it away."
        ) from error


def stored_schema(file: LogFile) -> pa.Schema:
    """Return the columns that the file itself has."""
    with _opened_or_refused(file) as parquet:
        return pa.schema(_with_zones(parquet.schema_arrow, _instants(parquet)))


def _with_zones(fields: Iterable[pa.Field], instants: set[str], above: str = "") -> Iterator[pa.Field]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield field.with_type(pa.struct(_with_zones(field.type, instants, f"{above}{field.name}.")))
        else:
            yield field.with_type(TIME) if above + field.name in instants else field


def _instants(parquet: pq.ParquetFile) -> set[str]:
    """Return the columns in the legacy type of Spark and Hive, whose UTC instants PyArrow reads without a zone."""
    return {column.path for column in parquet.schema if column.physical_type == "INT96"}


def parquet_splits(file: LogFile) -> list[Split]:
    """Return a large file as several runs of row groups, and any other as a whole."""
    if file.size <= splits.SPLIT_BYTES:
        return [Split(file)]
    with _opened_or_refused(file) as parquet:
        rows = [parquet.metadata.row_group(index).num_rows for index in range(parquet.num_row_groups)]
    step = max(1, len(rows) * splits.SPLIT_BYTES // file.size)
    return [Split(file, at, at + step, sum(rows[:at]), step / len(rows)) for at in range(0, len(rows), step)]


def parquet_batches(split: Split, paths: Sequence[FieldPath]) -> Iterator[tuple[np.ndarray, list[pa.Array] | None]]:
    """Yield the rows' numbers from 1 and their values at `paths`. Where the file is damaged, there are no values."""
    file, done = split.file, split.lines_before
    deleted = deleted_rows(file.delta, file.uri) + 1 if file.delta and file.has_deletions else None
    try:
        for count, values in _batches(split, paths):
            lines = np.arange(done, done + count) + 1
            done += count
            if deleted is not None:
                is_kept = ~np.isin(lines, deleted, assume_unique=True)
                lines, values = lines[is_kept], [one.filter(is_kept) for one in values]
            yield lines, values
    except DAMAGE:
        yield np.array([done]), None


def _batches(split: Split, paths: Sequence[FieldPath]) -> Iterator[tuple[int, list[pa.Array]]]:
    file = split.file
    mapped = {field.name: field for field in file.delta.schema} if file.delta and file.delta.maps_columns else {}
    with _opened(file) as parquet:
        stored, instants = field_paths(parquet.schema_arrow), _instants(parquet)
        if mapped and stored.keys().isdisjoint((as_stored(field).name,) for field in mapped.values()):
            raise UserError(
                f"{file.name} has none of its Delta table's columns by name, as after a conversion from Iceberg.\n"
                "Name the table by `table` on a platform that reads it, or rewrite it."
            )
        sources = [(as_stored(mapped[path[0]]).name,) if mapped else path for path in paths]

        def values_of(batch: pa.RecordBatch, path: FieldPath, source: FieldPath) -> pa.Array:
            if path[0] in file.partition and (file.delta or source not in stored):
                return pa.repeat(pa.scalar(file.partition[path[0]], file.partition_field(path[0]).type), len(batch))
            if source not in stored:
                return pa.nulls(len(batch))
            values = field_at(batch.column(source[0]), source)
            if mapped:
                # The cast adds the fields that are newer than the file, and leaves out those that were dropped.
                return field_at(values.cast(as_stored(mapped[path[0]]).type).view(mapped[path[0]].type), path)
            return values.cast(TIME) if ".".join(path) in instants else values

        groups = range(parquet.num_row_groups)[split.start : split.end]
        names = sorted({".".join(source) for source in sources if source in stored})
        for batch in parquet.iter_batches(_BATCH_ROWS, list(groups), names, use_threads=False) if groups else ():
            yield len(batch), [values_of(batch, *pair) for pair in zip(paths, sources, strict=True)]
