"""Reads chosen columns as text from any mix of CSV, TSV, JSON Lines and Parquet files."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from intentcast.config.columns import Column
from intentcast.errors import UserError
from intentcast.sources.files import LogFile
from intentcast.sources.reading.columns import Fix, Wanted, export_it
from intentcast.sources.reading.delimited import delimited_records, find_layout
from intentcast.sources.reading.json_table import check_json, json_names, json_records
from intentcast.sources.reading.limits import LONGEST_LINE
from intentcast.sources.reading.lines import Line, Record, file_tasks, in_batches, numbered_lines
from intentcast.sources.reading.parquet import parquet_schema
from intentcast.sources.reading.parquet_table import field_paths, parquet_batches
from intentcast.sources.rows import FATAL_PROBLEMS, UNREADABLE
from intentcast.spark import spark_schema

_SAMPLE_LINES = 200
_JSON_OBJECT = re.compile(r'\s*\{\s*("|\}|$)')
_JSON_ARRAY = re.compile(r"\s*\[\s*(\{|\]|$)")

_Reader = Callable[[], Iterator[pa.RecordBatch]]


def read_table(
    spark: SparkSession,
    files: Sequence[LogFile],
    columns: Mapping[str, Column],
    optional: Collection[str] = (),
    sparse: Collection[str] = (),
    fix: Fix = export_it,
) -> DataFrame:
    """Return `file`, `line`, `problem` and a string column for each key of `columns`, for every record of the files.

    `columns.Wanted` explains the arguments. A missing column raises a `UserError` at once, before any Spark job.
    """
    wanted = Wanted(dict(columns), tuple(optional), tuple(sparse), fix)
    readers = {file.uri: _reader(file, wanted) for file in files}

    def read(tasks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for task in tasks:
            for uri in task["uri"].to_pylist():
                yield from readers[uri]()

    return file_tasks(spark, files).mapInArrow(read, spark_schema(_schema(wanted)))


def first_records(file: LogFile, columns: Sequence[Column], most: int = 5_000) -> dict[Column, list[str | None]]:
    """Return the values of each column in a file's first readable records, without Spark."""
    keys = {f"c{place}": column for place, column in enumerate(columns)}
    batches = list(islice(_reader(file, Wanted(keys, optional=keys))(), 1))
    records = [row for batch in batches for row in batch.slice(0, most).to_pylist() if not row["problem"]]
    return {column: [record[key] for record in records] for key, column in keys.items()}


def columns_of(file: LogFile) -> list[Column]:
    """Return a file's column names, or its positions if it has no header. An empty file has neither."""
    if file.is_parquet:
        return [".".join(path) for path in field_paths(parquet_schema(file))]
    if not (sample := _sample(file)):
        return []
    if _is_json(sample):
        return [*json_names(file)]
    layout = find_layout(sample)
    return [name.strip() for name in layout.header if name.strip()] or [*range(layout.width)]


def _schema(wanted: Wanted) -> pa.Schema:
    origin = {"file": pa.string(), "line": pa.int64(), "problem": pa.string()}
    return pa.schema(origin | dict.fromkeys(wanted.columns, pa.string()))


def _reader(file: LogFile, wanted: Wanted) -> _Reader:
    schema = _schema(wanted)
    if file.is_parquet:
        paths = field_paths(parquet_schema(file))
        places = wanted.places(file, [".".join(path) for path in paths])
        return partial(parquet_batches, file, [None if at is None else paths[at] for at in places], schema)

    if not (sample := _sample(file)):
        records = partial(_nothing_readable, file, len(wanted.columns))
    elif _is_json(sample):
        check_json(file, wanted)
        records = partial(json_records, file, [str(column) for column in wanted.columns.values()])
    else:
        layout = find_layout(sample, wanted.columns.values())
        wanted.places(file, layout.names)
        records = partial(delimited_records, file, layout, wanted)
    return lambda: in_batches(file.name, records(), schema)


def _nothing_readable(file: LogFile, width: int) -> Iterator[Record]:
    for number, _, problem in numbered_lines(file.uri):
        yield number, problem or UNREADABLE, *[None] * width


def _sample(file: LogFile) -> list[Line]:
    sample: list[Line] = []
    size = 0
    for number, text, problem in islice(numbered_lines(file.uri), _SAMPLE_LINES):
        if problem in FATAL_PROBLEMS:
            raise UserError(FATAL_PROBLEMS[problem].format(file=file.name, line=number))
        if text is not None:
            sample.append((number, text, None))
            if (size := size + len(text)) > 4 * LONGEST_LINE:
                break
    first = (sample[0][1] or "") if sample else ""
    if first.count("\0") > 1:
        raise UserError(
            f"{file.name} is not UTF-8 text. It may be UTF-16, a spreadsheet or an archive.\n"
            'Save it as "CSV UTF-8". The name of a gzipped or Parquet file must end in .gz or .parquet.'
        )
    if _JSON_ARRAY.match(first):
        raise UserError(
            f"{file.name} is one JSON array, where JSON Lines has one object on each line.\n"
            "Export it as JSON Lines, or convert it with `jq -c '.[]'`."
        )
    return sample


def _is_json(sample: list[Line]) -> bool:
    objects = [bool(_JSON_OBJECT.match(text or "")) for _, text, _ in sample]
    return objects[0] or 2 * sum(objects) >= len(objects)
