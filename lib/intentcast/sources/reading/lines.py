"""Reads text files into numbered lines.

Spark's own text source knows no line numbers, and holds a line in memory however long it is.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from intentcast.sources.files import LogFile
from intentcast.sources.reading.blocks import BLOCK, Line, line_blocks, lines_in
from intentcast.sources.reading.splits import Split, read_splits, split_files

LINE = BLOCK.insert(0, pa.field("file", pa.string()))

_SAMPLE_CHARACTERS = 2**13


def numbered_lines(uri: str, encoding: str | None = None) -> Iterator[Line]:
    """Yield each line's number from 1, its text and its problem, for a look at a file's start. Blanks are skipped."""
    for block in line_blocks(Split(LogFile(uri, uri, 0, "", encoding=encoding)), characters=_SAMPLE_CHARACTERS):
        yield from lines_in(block)


def read_lines(spark: SparkSession, files: Sequence[LogFile]) -> DataFrame:
    """Return the `LINE` columns for every line of the files."""
    return read_splits(spark, split_files(spark, files), _lines_of, LINE)


def _lines_of(split: Split) -> Iterator[pa.RecordBatch]:
    for block in line_blocks(split):
        texts = pc.binary_slice(block["text"].view(pa.binary()), 0, -1).view(pa.string())
        yield pa.record_batch(
            [pa.repeat(split.file.name, len(block)), block["line"], texts, block["problem"]], schema=LINE
        )
