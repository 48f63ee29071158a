"""Reads text files, plain or compressed, into numbered lines.

Spark's own text source knows no line numbers, and holds a line in memory however long it is.
"""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TextIO

import fsspec
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from intentcast.sources.files import LogFile
from intentcast.sources.reading.limits import LONGEST_LINE
from intentcast.sources.rows import TOO_LONG, UNREADABLE
from intentcast.spark import spark_schema

LINE = pa.schema({"file": pa.string(), "line": pa.int64(), "text": pa.string(), "problem": pa.string()})
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

Line = tuple[int, str | None, str | None]
Record = tuple[Any, ...]
"""A line number, followed by strings or nulls."""

_BATCH_CHARACTERS = 4_000_000
_TASK_BYTES = 16_000_000


def open_text(uri: str) -> AbstractContextManager[TextIO]:
    """Open a local or remote file as UTF-8 text, decompressing it according to its suffix."""
    store, path = fsspec.url_to_fs(uri)
    return fsspec.core.OpenFile(store, path, "rt", "infer", encoding="utf-8-sig", errors="replace")


def numbered_lines(uri: str, looks_cut: Callable[[str], bool] = lambda text: False) -> Iterator[Line]:
    """Yield each line's number from 1, its text and its problem. Blank lines are skipped.

    `looks_cut` decides whether a last line without a line end is truncated.
    """
    number = 0
    try:
        with open_text(uri) as stream:
            while text := stream.readline(LONGEST_LINE + 1):
                number += 1
                if len(text) > LONGEST_LINE and not text.endswith("\n"):
                    while text and not text.endswith("\n"):
                        text = stream.readline(LONGEST_LINE)
                    yield number, None, TOO_LONG
                elif not text.endswith("\n") and looks_cut(text):
                    yield number, None, UNREADABLE
                elif not text.isspace():
                    yield number, text.removesuffix("\n"), None
    except DAMAGE:
        yield number, None, "damaged_file"


def file_tasks(spark: SparkSession, files: Sequence[LogFile]) -> DataFrame:
    """Return the `uri` and `name` of each file, in a number of partitions that grows with their total size."""
    tasks = min(len(files), 1 + sum(file.size for file in files) // _TASK_BYTES)
    names = pa.table({"uri": [file.uri for file in files], "name": [file.name for file in files]})
    return spark.createDataFrame(names).repartition(tasks)


def read_lines(spark: SparkSession, files: Sequence[LogFile]) -> DataFrame:
    """Return the `LINE` columns for every line of the files."""
    return file_tasks(spark, files).mapInArrow(_lines_of_files, spark_schema(LINE))


def _lines_of_files(tasks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for task in tasks:
        for file in task.to_pylist():
            yield from in_batches(file["name"], numbered_lines(file["uri"]), LINE)


def in_batches(name: str, records: Iterable[Record], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Yield one file's records in Arrow batches of bounded size, with the file's `name` as the first column."""
    held, size = [], 0
    for record in records:
        held.append(record)
        size += 50 + sum(map(len, filter(None, record[1:])))
        if size > _BATCH_CHARACTERS:
            yield _batch(name, held, schema)
            held, size = [], 0
    if held:
        yield _batch(name, held, schema)


def _batch(name: str, records: list[Record], schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([[name] * len(records), *map(list, zip(*records, strict=True))], schema=schema)
