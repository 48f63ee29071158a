"""Cuts a text file into blocks of numbered lines, which are Arrow arrays, so that Python touches no single line."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer.utils import identify_sig_or_bom

from intentcast.sources.files import LogFile
from intentcast.sources.reading.limits import LONGEST_LINE
from intentcast.sources.rows import DAMAGED_FILE, TOO_LONG, UNREADABLE
from intentcast.sources.streams import DAMAGE, open_bytes

BLOCK = pa.schema({"line": pa.int64(), "text": pa.string(), "problem": pa.string()})
"""Lines of one file, in order and without the blank ones. `text` ends in a newline, or is null if it has a problem."""

Line = tuple[int, str | None, str | None]
"""A row of a block, without the newline."""
Record = tuple[Any, ...]
"""A line number and a problem, followed by strings or nulls."""

BLOCK_CHARACTERS = 2**21


@dataclass(frozen=True)
class Split:
    """A part of a file that is read on its own: a range of whole lines in bytes, or of Parquet's row groups."""

    file: LogFile
    start: int = 0
    end: int | None = None
    lines_before: int = 0
    share: float = 1
    """Its share of the file's size."""


def encoding_of(head: bytes, file: LogFile) -> str:
    """Return the encoding that a file's byte-order mark states, or else that of the settings."""
    return identify_sig_or_bom(head)[0] or file.encoding or "utf-8"


def text_blocks(split: Split, characters: int = BLOCK_CHARACTERS) -> Iterator[str]:
    """Yield the text in pieces that end with a line. Of a line past the limit, only enough is kept to show that."""
    with open_bytes(split.file.uri, split.start, split.end) as stream:
        encoding = encoding_of(b"" if split.start else stream.peek(4), split.file)
        reader = io.TextIOWrapper(stream, encoding, errors="replace")
        text = reader.read(characters) if split.start else reader.read(characters).removeprefix("\ufeff")
        while text:
            rest = "" if text.endswith("\n") else reader.readline(LONGEST_LINE + 1)
            if len(rest) > LONGEST_LINE and not rest.endswith("\n"):
                while (skipped := reader.readline(LONGEST_LINE)) and not skipped.endswith("\n"):
                    pass
                rest += "\n"
            yield text + rest
            text = reader.read(characters)


def line_blocks(
    split: Split, looks_cut: Callable[[str], bool] = lambda text: False, characters: int = BLOCK_CHARACTERS
) -> Iterator[pa.RecordBatch]:
    """Yield the split's lines as `BLOCK`s. `looks_cut` decides whether a last line without a line end is truncated."""
    before = split.lines_before
    try:
        for text in text_blocks(split, characters):
            last = text[text.rfind("\n") + 1 :]
            is_cut = 0 < len(last) <= LONGEST_LINE and looks_cut(last)
            lines = cut_lines(text.removesuffix(last) if is_cut else text + "\n" * bool(last))
            yield _numbered(lines, before)
            before += len(lines)
            if is_cut:
                yield _fault(before + 1, UNREADABLE)
    except DAMAGE:
        yield _fault(before, DAMAGED_FILE)


def cut_lines(text: str) -> pa.StringArray:
    """Return the lines of a text that ends in a newline, each with its own."""
    data = text.encode(errors="replace")
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
    offsets = np.concatenate([[0], ends]).astype(np.int32)
    return pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(data))


def joined(lines: pa.StringArray) -> pa.Buffer:
    """Return the bytes of these lines, one after the other, without copying them."""
    _, offsets, data = lines.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]]
    return data.slice(start, end - start)


def _numbered(lines: pa.StringArray, before: int) -> pa.RecordBatch:
    problems = pa.nulls(len(lines), pa.string())
    if (pc.max(pc.binary_length(lines)).as_py() or 0) > LONGEST_LINE:
        too_long = pc.greater(pc.utf8_length(lines), LONGEST_LINE + 1)
        lines, problems = pc.if_else(too_long, None, lines), pc.if_else(too_long, TOO_LONG, problems)
    block = pa.record_batch([np.arange(len(lines)) + before + 1, lines, problems], schema=BLOCK)
    is_blank = pc.utf8_is_space(lines).fill_null(False)
    return block.filter(pc.invert(is_blank)) if is_blank.true_count else block


def _fault(line: int, problem: str) -> pa.RecordBatch:
    return as_batch([(line, None, problem)], BLOCK)


def lines_in(block: pa.RecordBatch) -> Iterator[Line]:
    """Yield a block's lines one by one, for a sample or for the few that Arrow cannot parse."""
    for number, text, problem in zip(*(column.to_pylist() for column in block.columns), strict=True):
        yield number, text and text[:-1], problem


def matching(lines: pa.StringArray, pattern: str) -> np.ndarray:
    """Return whether each line has a match of an RE2 pattern. A null has none."""
    return pc.match_substring_regex(lines, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def whole(column: pa.ChunkedArray) -> pa.Array:
    """Return a column as one array, without a copy if it already is one."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def stripped(texts: pa.Array) -> pa.Array:
    """Return the texts without the spaces around them, and null for those that are empty."""
    trimmed = pc.utf8_trim_whitespace(texts)
    is_empty = pc.equal(pc.binary_length(trimmed), 0)
    return pc.if_else(is_empty, None, trimmed) if is_empty.true_count else trimmed


def record_schema(fields: int) -> pa.Schema:
    """Return the columns of `Record`s that have this many fields."""
    return pa.schema({"line": pa.int64(), "problem": pa.string()} | {str(at): pa.string() for at in range(fields)})


def as_batch(records: Sequence[Record], schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([*map(list, zip(*records, strict=True))] or [[] for _ in schema], schema=schema)


def in_line_order(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """Merge batches of records, of which each is in order."""
    filled = [batch for batch in batches if len(batch)] or batches[:1]
    return filled[0] if len(filled) == 1 else pa.concat_batches(filled).sort_by("line")
