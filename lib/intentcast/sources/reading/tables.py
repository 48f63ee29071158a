"""Reads chosen columns from any mix of CSV, TSV, JSON Lines and Parquet files, or from the slices of a table."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from intentcast.config.columns import Column
from intentcast.errors import UserError
from intentcast.sources.files import LogFile
from intentcast.sources.reading.blocks import Line, Split, line_blocks
from intentcast.sources.reading.catalog_table import table_records
from intentcast.sources.reading.columns import Fix, Wanted, export_it, loose
from intentcast.sources.reading.delimited import find_layout
from intentcast.sources.reading.delimited_rows import DelimitedReader
from intentcast.sources.reading.json_rows import json_batches
from intentcast.sources.reading.json_table import check_json, json_names
from intentcast.sources.reading.limits import LONGEST_LINE
from intentcast.sources.reading.lines import numbered_lines
from intentcast.sources.reading.parquet import parquet_schema
from intentcast.sources.reading.parquet_batches import FieldPath, field_paths, parquet_splits
from intentcast.sources.reading.parquet_table import parquet_records
from intentcast.sources.reading.splits import RunsOn, read_splits, split_files
from intentcast.sources.reading.typed import TIME_KEYS, Typed, plain_times, typed_as, typed_forms
from intentcast.sources.rows import FATAL_PROBLEMS, UNREADABLE

_SAMPLE_LINES = 200
_JSON_OBJECT = re.compile(r'\s*\{\s*("|\}|$)')
_JSON_ARRAY = re.compile(r"\s*\[\s*(\{|\]|$)")

_Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class _Reader:
    """How one file is read."""

    read: Callable[[Split], Iterator[_Columns]]
    """Yields batches of `line` and of whichever other columns the file has."""
    runs_on: RunsOn | None = None


def read_table(
    spark: SparkSession,
    files: Sequence[LogFile],
    columns: Mapping[str, Column],
    optional: Collection[str] = (),
    sparse: Collection[str] = (),
    fix: Fix = export_it,
    times: Collection[str] = TIME_KEYS,
) -> DataFrame:
    """Return `file`, `line`, `problem` and a string column for each key of `columns`, for every record of the files.

    `columns.Wanted` explains the arguments. A missing column raises a `UserError` at once, before any Spark job.
    The keys in `times` are for `with_time` and those in `typed.AMOUNT_KEYS` for `with_value`, as `typed` explains.
    """
    wanted = Wanted(dict(columns), tuple(optional), tuple(sparse), fix)
    if any(file.table for file in files):
        paths, typed = _typed_columns(files[0], wanted, times)
        return table_records(files, paths, typed, _schema(wanted, times))

    readers = {file.uri: _reader(file, wanted, times) for file in files}
    schema = _schema(wanted, times)
    runs_on = {uri: reader.runs_on for uri, reader in readers.items() if reader.runs_on}
    splits = split_files(spark, [file for file in files if not file.is_parquet], runs_on)
    splits += [split for file in files if file.is_parquet for split in parquet_splits(file)]
    return read_splits(spark, splits, lambda split: _batches(readers[split.file.uri], split, schema), schema)


def first_records(file: LogFile, columns: Sequence[Column], most: int = 5_000) -> dict[Column, list[str | None]]:
    """Return the values of each column in a file's first readable records, without Spark."""
    keys = {f"c{place}": column for place, column in enumerate(columns)}
    wanted = Wanted(keys, optional=keys)
    batches = _batches(_reader(file, wanted, ()), Split(file), _schema(wanted, ()))
    first = islice(filter(len, batches), 1)
    records = [row for batch in first for row in batch.slice(0, most).to_pylist() if not row["problem"]]
    return {column: [record[key] for record in records] for key, column in keys.items()}


def columns_of(file: LogFile) -> list[Column]:
    """Return a file's column names, or its positions if it has no header. An empty file has neither."""
    if file.is_parquet:
        return [".".join(path) for path in field_paths(parquet_schema(file))]
    own = _text_columns(file)
    return own + list(_in_folders_only(file, own)) if own and isinstance(own[0], str) else own


def _text_columns(file: LogFile) -> list[Column]:
    if not (sample := _sample(file)):
        return []
    if _is_json(sample):
        return [*json_names(file)]
    layout = find_layout(sample)
    return [name.strip() for name in layout.header if name.strip()] or [*range(layout.width)]


def _in_folders_only(file: LogFile, own: Sequence[Column]) -> dict[str, str | None]:
    """Return the partition columns that the file itself lacks."""
    names = {loose(str(name)) for name in own}
    return {name: text for name, text in file.partition.items() if loose(name) not in names}


def _schema(wanted: Wanted, times: Collection[str]) -> pa.Schema:
    origin = {"file": pa.string(), "line": pa.int64(), "problem": pa.string()}
    kept = {how.column(key): how.type for key in wanted.columns for how in typed_forms(key, times)}
    return pa.schema(origin | dict.fromkeys(wanted.columns, pa.string()) | kept)


def _batches(reader: _Reader, split: Split, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for columns in reader.read(split):
        count = len(columns["line"])
        columns["file"] = pa.repeat(split.file.name, count)
        yield pa.record_batch([columns.get(one.name, pa.nulls(count, one.type)) for one in schema], schema=schema)


def _typed_columns(
    file: LogFile, wanted: Wanted, times: Collection[str]
) -> tuple[dict[str, FieldPath], dict[str, Typed]]:
    """Return the path of each key that a typed input has, and how those are passed on that keep their type."""
    kinds = field_paths(parquet_schema(file))
    every = list(kinds)
    places = wanted.places(file, [".".join(path) for path in every])
    paths = {key: every[at] for key, at in zip(wanted.columns, places, strict=True) if at is not None}
    return paths, {key: how for key, path in paths.items() if (how := typed_as(key, kinds[path], times))}


def _reader(file: LogFile, wanted: Wanted, times: Collection[str]) -> _Reader:
    if file.is_parquet:
        paths, typed = _typed_columns(file, wanted, times)
        return _Reader(partial(parquet_records, paths, typed))
    if not (sample := _sample(file)):
        return _Reader(_nothing_readable)

    constants = _constants(file, wanted)
    wanted = replace(wanted, columns={key: one for key, one in wanted.columns.items() if key not in constants})
    keys = list(wanted.columns)
    if _is_json(sample):
        check_json(file, wanted)
        names = [str(column) for column in wanted.columns.values()]
        return _Reader(partial(_text_records, partial(json_batches, names), keys, constants, times))
    layout = find_layout(sample, wanted.columns.values())
    places = wanted.places(file, layout.names)
    may_be_empty = {*wanted.optional, *wanted.sparse}
    needed = [at for key, at in zip(keys, places, strict=True) if at is not None and key not in may_be_empty]
    rows = DelimitedReader(layout, places, needed)
    return _Reader(partial(_text_records, rows, keys, constants, times), runs_on=rows.runs_on)


def _constants(file: LogFile, wanted: Wanted) -> dict[str, str | None]:
    """Return the value of each key whose column only the names of a text file's folders give."""
    names = {key: loose(str(column)) for key, column in wanted.columns.items()}
    if set(names.values()).isdisjoint(map(loose, file.partition)):
        return {}
    given = {loose(name): text for name, text in _in_folders_only(file, _text_columns(file)).items()}
    return {key: given[name] for key, name in names.items() if name in given}


def _text_records(
    parse: Callable[[Split], Iterator[pa.RecordBatch]],
    keys: list[str],
    constants: dict[str, str | None],
    times: Collection[str],
    split: Split,
) -> Iterator[_Columns]:
    for batch in parse(split):
        repeated = {key: pa.repeat(pa.scalar(text, pa.string()), len(batch)) for key, text in constants.items()}
        columns = dict(zip(["line", "problem", *keys], batch.columns, strict=True)) | repeated
        for key in columns.keys() & times:
            columns |= plain_times(key, columns[key])
        yield columns


def _nothing_readable(split: Split) -> Iterator[_Columns]:
    for block in line_blocks(split):
        yield {"line": block["line"], "problem": block["problem"].fill_null(UNREADABLE)}


def _sample(file: LogFile) -> list[Line]:
    sample: list[Line] = []
    size = 0
    for number, text, problem in islice(numbered_lines(file.uri, encoding=file.encoding), _SAMPLE_LINES):
        if problem in FATAL_PROBLEMS:
            raise UserError(FATAL_PROBLEMS[problem].format(file=file.name, line=number))
        if text is not None:
            sample.append((number, text, None))
            if (size := size + len(text)) > 4 * LONGEST_LINE:
                break
    first = (sample[0][1] or "") if sample else ""
    if first.count("\0") > 1:
        raise UserError(
            f"{file.name} is not UTF-8 text. It may be a spreadsheet, a misnamed archive, or UTF-16.\n"
            'Save it as "CSV UTF-8", give it its usual suffix, or set encoding = "utf-16-le" beside its path.'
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
