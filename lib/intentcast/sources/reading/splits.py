"""Divides files among Spark's tasks: small ones share a task, and a large one is split over several."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from intentcast.sources.files import LogFile
from intentcast.sources.reading.blocks import Split, encoding_of, text_blocks
from intentcast.sources.streams import first_bytes, is_plain, open_bytes
from intentcast.spark import spark_schema

Item = TypeVar("Item")

RunsOn = Callable[[str], bool]
"""Returns whether a record that starts in this text, which is the end of a split, may go on in the next split."""

SPLIT_BYTES = 32_000_000
_TASK_BYTES = 16_000_000
_LINE_END = re.compile(rb"\n|\r(?=[^\n])")
_SURVEY = pa.schema({"index": pa.int64(), "start": pa.int64(), "lines": pa.int64(), "runs_on": pa.bool_()})


def read_splits(
    spark: SparkSession, splits: Sequence[Split], read: Callable[[Split], Iterator[pa.RecordBatch]], schema: pa.Schema
) -> DataFrame:
    """Return what `read` yields for each split, in a number of partitions that grows with their total size."""
    tasks: list[list[Split]] = [[]]
    size = 0.0
    for split in splits:
        size += split.file.size * split.share
        if tasks[-1] and size > _TASK_BYTES:
            tasks.append([])
            size = split.file.size * split.share
        tasks[-1].append(split)
    return _in_tasks(spark.range(0, len(tasks), 1, len(tasks)), tasks, read, schema)


def _in_tasks(
    indexes: DataFrame, tasks: list[list[Item]], read: Callable[[Item], Iterator[pa.RecordBatch]], schema: pa.Schema
) -> DataFrame:
    """Return what `read` yields for the items of each task, in the partition that has its index in `indexes`."""

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for index in batch["id"].to_pylist():
                for item in tasks[index]:
                    yield from filter(len, read(item))

    return indexes.mapInArrow(run, spark_schema(schema))


def split_files(spark: SparkSession, files: Sequence[LogFile], runs_on: Mapping[str, RunsOn] = {}) -> list[Split]:
    """Return the splits of text files. `runs_on` is given, by URI, for those whose records can span lines.

    If a file is large, a Spark job first counts the lines of its splits, so that each knows its first line's number.
    """
    rough = [split for file in files if _is_splittable(file) for split in _equal_splits(file)]
    tasks = [[(index, split, runs_on.get(split.file.uri))] for index, split in enumerate(rough)]
    # Counting a split takes less time than starting a task, so there is only one task for each core.
    surveyed = sorted(_in_tasks(spark.range(len(tasks)), tasks, _survey, _SURVEY).collect()) if tasks else []

    splits: dict[str, list[Split]] = {file.uri: [Split(file)] for file in files}
    lines = dict.fromkeys(splits, 0)
    for (index, _, count, goes_on), (following, start, _, _) in pairwise(surveyed):
        file = rough[index].file
        lines[file.uri] += count
        if rough[following].start and count and not goes_on:
            last, size = splits[file.uri].pop(), file.size
            splits[file.uri] += [
                replace(last, end=start, share=(start - last.start) / size),
                Split(file, start, None, lines[file.uri], 1 - start / size),
            ]
    return [split for some in splits.values() for split in some]


def _is_splittable(file: LogFile) -> bool:
    if file.size <= SPLIT_BYTES or not is_plain(file.uri):
        return False
    # In UTF-16, the byte of a newline is also a part of other characters.
    return b"a\n".decode(encoding_of(first_bytes(file.uri), file), errors="replace") == "a\n"


def _equal_splits(file: LogFile) -> list[Split]:
    # Only the first split sees a byte-order mark.
    file = replace(file, encoding=encoding_of(first_bytes(file.uri), file))
    count = -(-file.size // SPLIT_BYTES)
    starts = [file.size * index // count for index in range(count)]
    return [Split(file, start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _survey(task: tuple[int, Split, RunsOn | None]) -> Iterator[pa.RecordBatch]:
    """Yield where a rough split's first whole line starts, how many lines it has, and whether its last record ends."""
    index, rough, runs_on = task
    start, lines = _next_line(rough.file, rough.start), 0
    last_blocks: deque[str] = deque(maxlen=2)
    # No split needs the count of a file's last one.
    if rough.end is not None:
        for text in text_blocks(Split(rough.file, start, _next_line(rough.file, rough.end))):
            lines += text.count("\n")
            last_blocks.append(text)
    goes_on = bool(runs_on and runs_on("".join(last_blocks)))
    yield pa.record_batch([[index], [start], [lines], [goes_on]], schema=_SURVEY)


def _next_line(file: LogFile, offset: int) -> int:
    """Return the position after the first line end from `offset` on. The file's start and end are such places too."""
    if not offset:
        return 0
    with open_bytes(file.uri, offset) as stream:
        while chunk := stream.read(2**16):
            if found := _LINE_END.search(chunk):
                return offset + found.end()
            offset += len(chunk)
    return offset
