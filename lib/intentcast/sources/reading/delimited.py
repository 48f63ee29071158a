"""CSV, TSV and the like: finds a file's separator and header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from intentcast.config.columns import Column
from intentcast.sources.reading.blocks import Line
from intentcast.sources.reading.columns import loose
from intentcast.sources.reading.quoting import Row, split_rows

_SEPARATORS = "\t,;|"
_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
NUMBER_OR_TIME = re.compile(r"^\s*[-+]?\d[\d.,]*\s*$|\d[:/.-]\d\d")


@dataclass(frozen=True)
class Layout:
    """The structure of a delimited file. `width` is its number of columns."""

    separator: str
    width: int
    header: tuple[str, ...] = ()
    start: int = 0
    """The line number of the header or of `sep=`. Any title lines come before it."""
    last_length: int = 0
    """The length of the last field, where it is long and always the same, as a time or a UUID is."""

    @property
    def names(self) -> tuple[str, ...]:
        """The column names, which are empty strings if there is no header."""
        return self.header[: self.width] or ("",) * self.width

    def looks_cut(self, line: str) -> bool:
        """Return whether the line's last field is shorter than usual, which means that the file is truncated."""
        return 0 < len(line.rpartition(self.separator)[2].strip()) < self.last_length


def find_layout(sample: Sequence[Line], columns: Collection[Column] = ()) -> Layout:
    """Return the layout of a file that starts with `sample`.

    The header is the row with most of the names in `columns`. If no row has any, it is inferred from the values, unless
    `columns` has positions.
    """
    stated = _STATED_SEPARATOR.fullmatch(sample[0][1] or "")
    splits = {
        separator: [row for row in split_rows(sample[bool(stated) :], separator) if _filled(row[1])]
        for separator in ([stated[1]] if stated else _SEPARATORS)
    }
    sought = {loose(column) for column in columns if isinstance(column, str)}

    def matches(row: Row) -> int:
        return len(sought.intersection(map(loose, row[1])))

    def fit(separator: str) -> tuple[int, int, bool, int]:
        width, count = _usual_width(splits[separator])
        return max(map(matches, splits[separator]), default=0), count * (width > 1), separator == "\t", width

    separator = max(splits, key=fit)
    rows = splits[separator]
    header = max(rows, key=matches, default=None)
    if header is None or not matches(header):
        header = None if any(isinstance(column, int) for column in columns) else _infer_header(rows)
    if header is None:
        start = sample[0][0] if stated else 0
        return Layout(separator, _usual_width(rows)[0], (), start, _last_length(rows, separator))
    below = [row for row in rows if row[0] > header[0]]
    width = _width_under(header[1], below)
    return Layout(separator, width, tuple(header[1]), header[0], _last_length(below, separator))


def _last_length(rows: list[Row], separator: str) -> int:
    lengths = {len(fields[-1].rpartition(separator)[2].strip()) for _, fields, _ in rows[:-1]}
    return min(lengths) if len(rows) > 3 and len(lengths) == 1 and min(lengths) >= 10 else 0


def _filled(fields: list[str]) -> int:
    return len({field.strip() for field in fields} - {""})


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    widths = Counter(len(fields) for _, fields, _ in rows)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _infer_header(rows: list[Row]) -> Row | None:
    width = _usual_width(rows)[0]
    full = (row for row in rows if len(row[1]) >= width - 1 and 2 * _filled(row[1]) > min(width, 10))
    above_data = takewhile(lambda row: not any(map(NUMBER_OR_TIME.search, row[1])), full)
    return max(above_data, key=lambda row: _filled(row[1]), default=None)


def _width_under(header: list[str], rows: list[Row]) -> int:
    """Return the header's width, adjusted if only the header or only the rows end with a separator."""
    if rows and all(len(fields) > len(header) and not fields[-1].strip() for _, fields, _ in rows):
        return len(header) + 1
    if rows and not header[-1].strip() and _usual_width(rows)[0] == len(header) - 1:
        return len(header) - 1
    return len(header)
