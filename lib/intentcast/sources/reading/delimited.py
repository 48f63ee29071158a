"""CSV, TSV and the like: finds a file's separator and header, and splits its lines into rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from intentcast.config.columns import Column
from intentcast.sources.files import LogFile
from intentcast.sources.reading.columns import Wanted, loose
from intentcast.sources.reading.limits import LONGEST_LINE, MOST_LINES_IN_ROW
from intentcast.sources.reading.lines import Line, Record, numbered_lines
from intentcast.sources.rows import UNREADABLE

_SEPARATORS = "\t,;|"
_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_NUMBER_OR_TIME = re.compile(r"^\s*[-+]?\d[\d.,]*\s*$|\d[:/.-]\d\d")

_Row = tuple[int, list[str], str | None]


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
        separator: [row for row in _split(sample[bool(stated) :], separator) if _filled(row[1])]
        for separator in ([stated[1]] if stated else _SEPARATORS)
    }
    sought = {loose(column) for column in columns if isinstance(column, str)}

    def matches(row: _Row) -> int:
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


def _last_length(rows: list[_Row], separator: str) -> int:
    lengths = {len(fields[-1].rpartition(separator)[2].strip()) for _, fields, _ in rows[:-1]}
    return min(lengths) if len(rows) > 3 and len(lengths) == 1 and min(lengths) >= 10 else 0


def _filled(fields: list[str]) -> int:
    return len({field.strip() for field in fields} - {""})


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    widths = Counter(len(fields) for _, fields, _ in rows)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _infer_header(rows: list[_Row]) -> _Row | None:
    width = _usual_width(rows)[0]
    full = (row for row in rows if len(row[1]) >= width - 1 and 2 * _filled(row[1]) > min(width, 10))
    above_data = takewhile(lambda row: not any(map(_NUMBER_OR_TIME.search, row[1])), full)
    return max(above_data, key=lambda row: _filled(row[1]), default=None)


def _width_under(header: list[str], rows: list[_Row]) -> int:
    """Return the header's width, adjusted if only the header or only the rows end with a separator."""
    if rows and all(len(fields) > len(header) and not fields[-1].strip() for _, fields, _ in rows):
        return len(header) + 1
    if rows and not header[-1].strip() and _usual_width(rows)[0] == len(header) - 1:
        return len(header) - 1
    return len(header)


def delimited_records(file: LogFile, layout: Layout, wanted: Wanted) -> Iterator[Record]:
    """Yield the line number, the problem and the `wanted` fields of each data row."""
    places = wanted.places(file, layout.names)
    needed = [
        place
        for key, place in zip(wanted.columns, places, strict=True)
        if place is not None and key not in wanted.optional and key not in wanted.sparse
    ]
    header = [loose(name) for name in layout.header]
    nothing = [None] * len(places)

    lines = numbered_lines(file.uri, layout.looks_cut)
    for number, fields, problem in _split(lines, layout.separator, layout.width):
        fits = len(fields) == layout.width
        if number <= layout.start and problem in (None, UNREADABLE):
            # Sorting a file can leave data rows above its header, and those must not be skipped as titles.
            is_data = fits and all(fields[place].strip() for place in needed)
            if number == layout.start or not (is_data and any(map(_NUMBER_OR_TIME.search, fields))):
                continue
        if problem:
            yield number, problem, *nothing
        elif not "".join(fields).strip() or (header and _repeats(fields, header)):
            continue
        elif fits:
            yield (number, None, *[None if place is None else fields[place].strip() or None for place in places])
        else:
            yield number, UNREADABLE, *nothing


def _repeats(fields: list[str], header: list[str]) -> bool:
    # Concatenated files repeat the byte-order mark too, which hides the first quote from the parser.
    return loose(fields[0]).strip('"') == header[0] and list(map(loose, fields[1:])) == header[1:]


def _split(lines: Iterable[Line], separator: str, width: int | None = None) -> Iterator[_Row]:
    """Yield each row's first line number, fields and problem. A stray quote invalidates only its own line."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    unread = iter(lines)
    put_back: deque[Line] = deque()

    def next_line() -> Line | None:
        return put_back.popleft() if put_back else next(unread, None)

    def continued(taken: list[Line]) -> Iterator[str]:
        size = 0
        while (text := taken[-1][1]) is not None and (size := size + len(text)) <= LONGEST_LINE:
            yield text + "\n"
            if len(taken) == MOST_LINES_IN_ROW or (following := next_line()) is None:
                return
            taken.append(following)

    while line := next_line():
        number, text, problem = line
        if text is None or '"' not in text:
            yield number, text.split(separator) if text else [], problem
            continue
        taken = [line]
        try:
            fields = next(csv.reader(continued(taken), delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            fields = []
        if fields and (len(taken) == 1 or _is_one_row(taken, fields, separator, width or len(fields))):
            yield number, fields, None
        else:
            put_back.extendleft(reversed(taken[1:]))
            yield number, [], UNREADABLE


def _is_one_row(lines: list[Line], fields: list[str], separator: str, width: int) -> bool:
    """Return whether `lines` are one multi-line row, and not complete rows between two stray quotes."""
    whole = sum((text or "").count(separator) >= width - 1 for _, text, _ in lines)
    return len(fields) == width and (width == 1 or whole < max(2, 0.8 * len(lines)))
