"""Parses the rows of a delimited file with Arrow's CSV reader.

Titles, headers, empty rows, stray quotes and quoted line breaks are set aside first, and read one by one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from intentcast.sources.reading import blocks
from intentcast.sources.reading.blocks import Line, Record, Split
from intentcast.sources.reading.columns import loose
from intentcast.sources.reading.delimited import NUMBER_OR_TIME, Layout
from intentcast.sources.reading.limits import MOST_LINES_IN_ROW
from intentcast.sources.reading.quoting import Row, row_at
from intentcast.sources.rows import UNREADABLE

# In RE2's syntax: all that Python takes for a space, and a byte-order mark.
_SPACES = r"\pZ\t-\r\x1c-\x1f\x85\x{feff}"
_HEADER_CHARACTERS = 20


class _BlockEndedError(Exception):
    """A row may go on in the next block."""


@dataclass(frozen=True)
class DelimitedReader:
    """Reads the fields at `places` of each data row. A place is None for a column that the file lacks."""

    layout: Layout
    places: list[int | None]
    needed: list[int]
    """The places that every data row fills."""

    def __call__(self, split: Split) -> Iterator[pa.RecordBatch]:
        """Yield the split's rows as batches of `Record`s."""
        left = blocks.as_batch([], blocks.BLOCK)
        for block in blocks.line_blocks(split, self.layout.looks_cut):
            records, left = self._parse(pa.concat_batches([left, block]) if len(left) else block, is_last=False)
            yield records
        yield self._parse(left, is_last=True)[0]

    def runs_on(self, text: str) -> bool:
        """Return whether a quote that opens in the last lines of `text` may close after them."""
        lines = blocks.cut_lines(text)
        last = lines.filter(pc.invert(pc.utf8_is_space(lines)))[-MOST_LINES_IN_ROW:]
        return not blocks.matching(last, self._quoted_pattern(opening=' *"')).all()

    def _parse(self, block: pa.RecordBatch, is_last: bool) -> tuple[pa.RecordBatch, pa.RecordBatch]:
        """Return the block's records, and the lines at its end that must wait for the next block."""
        numbers, texts, problems = block.columns

        def line_at(index: int) -> Line | None:
            if index < len(block):
                text = texts[index].as_py()
                return numbers[index].as_py(), text and text[:-1], problems[index].as_py()
            if is_last:
                return None
            raise _BlockEndedError

        is_regular, records, end, done = self._are_regular(block), [], len(block), 0
        for at in np.flatnonzero(~is_regular).tolist():
            if at < done:
                continue
            try:
                row, taken = row_at(line_at, at, self.layout.separator, self.layout.width)
            except _BlockEndedError:
                end = at
                break
            done = at + taken
            is_regular[at:done] = False
            if record := self._record(row):
                records.append(record)
        is_regular[end:] = False
        parsed = self._parse_regular(block if is_regular.all() else block.filter(is_regular))
        return blocks.in_line_order([*parsed, blocks.as_batch(records, self._schema)]), block.slice(end)

    def _are_regular(self, block: pa.RecordBatch) -> np.ndarray:
        """Return whether each line is a whole data row that Arrow and the tolerant reader would split alike."""
        texts, separator = block["text"], self.layout.separator
        if not len(block) or not separator.isascii() or separator in ' "':
            return np.zeros(len(block), bool)
        found = (block["line"].to_numpy() > self.layout.start) & texts.is_valid().to_numpy(zero_copy_only=False)
        found &= ~blocks.matching(texts, self._no_data_pattern)
        if b'"' in blocks.joined(texts).to_pybytes():
            found &= blocks.matching(texts, self._quoted_pattern(opening='"'))
        return found

    def _quoted_pattern(self, opening: str) -> str:
        """Return the pattern of a line on which every quoted field starts with `opening`, and is closed."""
        separator = _escaped(self.layout.separator)
        field = rf'(?:{opening}(?:[^"]|"")*"| *(?:[^" \n{separator}][^\n{separator}]*)?)'
        return rf"^{field}(?:{separator}{field})*\n$"

    @cached_property
    def _no_data_pattern(self) -> str:
        """The pattern of lines that may be an empty row or a repeated header, or that start with a byte-order mark."""
        empty = rf'[{_SPACES}"{_escaped(self.layout.separator)}]*$'
        # Names are compared loosely, so a header is known by its letters and digits, whatever stands between them.
        letters = [_escaped(letter) for letter in "".join(self.layout.header) if letter.isalnum()]
        header = "[^a-z0-9]*".join(["", *letters[:_HEADER_CHARACTERS]]) + "$" * (not letters)
        return rf"(?i)^(?:\x{{feff}}|{empty}|{header})"

    def _parse_regular(self, block: pa.RecordBatch) -> list[pa.RecordBatch]:
        if not len(block):
            return []
        misfits: list[int] = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            misfits.append(row.number - 1)
            return "skip"

        data, names = blocks.joined(block["text"]), [str(place) for place in range(self.layout.width)]
        wanted = sorted({str(place) for place in self.places if place is not None}) or names[:1]
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=data.size + 1, column_names=names),
            arrow_csv.ParseOptions(delimiter=self.layout.separator, invalid_row_handler=set_aside),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted, check_utf8=False
            ),
        )
        numbers, nulls = block["line"].to_numpy(), pa.nulls(len(table), pa.string())
        fields = [nulls if at is None else blocks.stripped(blocks.whole(table[str(at)])) for at in self.places]
        unreadable = [(number, UNREADABLE, *[None] * len(self.places)) for number in numbers[misfits].tolist()]
        fitting = pa.record_batch([np.delete(numbers, misfits), nulls, *fields], schema=self._schema)
        return [fitting, blocks.as_batch(unreadable, self._schema)]

    def _record(self, row: Row) -> Record | None:
        """Return the record of a row, or None if it is a title, a header or empty."""
        (number, fields, problem), layout = row, self.layout
        fits = len(fields) == layout.width
        if number <= layout.start and problem in (None, UNREADABLE):
            # Sorting a file can leave data rows above its header, and those must not be skipped as titles.
            is_data = fits and all(fields[place].strip() for place in self.needed)
            if number == layout.start or not (is_data and any(map(NUMBER_OR_TIME.search, fields))):
                return None
        if not problem and (not "".join(fields).strip() or self._repeats_header(fields)):
            return None
        if problem or not fits:
            return number, problem or UNREADABLE, *[None] * len(self.places)
        return number, None, *[None if place is None else fields[place].strip() or None for place in self.places]

    def _repeats_header(self, fields: list[str]) -> bool:
        header = self._loose_header
        # Concatenated files repeat the byte-order mark too, which hides the first quote from the parser.
        return bool(header) and loose(fields[0]).strip('"') == header[0] and [*map(loose, fields[1:])] == header[1:]

    @cached_property
    def _loose_header(self) -> list[str]:
        return [loose(name) for name in self.layout.header]

    @cached_property
    def _schema(self) -> pa.Schema:
        return blocks.record_schema(len(self.places))


def _escaped(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"
