"""Splits CSV lines one by one, tolerating what people leave in a file that they edit: stray quotes and spaces."""

import csv
from collections.abc import Callable, Iterator, Sequence

from intentcast.sources.reading.blocks import Line
from intentcast.sources.reading.limits import LONGEST_LINE, MOST_LINES_IN_ROW
from intentcast.sources.rows import UNREADABLE

Row = tuple[int, list[str], str | None]
"""The number of a row's first line, its fields and its problem."""


def split_rows(lines: Sequence[Line], separator: str) -> Iterator[Row]:
    """Yield the rows of a sample of lines."""
    at = 0
    while at < len(lines):
        row, taken = row_at(lambda index: lines[index] if index < len(lines) else None, at, separator)
        yield row
        at += taken


def row_at(line_at: Callable[[int], Line | None], at: int, separator: str, width: int | None = None) -> tuple[Row, int]:
    """Return the row that starts at a line, and how many lines it takes. A stray quote invalidates only its own."""
    first = line_at(at)
    assert first is not None
    number, text, problem = first
    if text is None or '"' not in text:
        return (number, text.split(separator) if text else [], problem), 1
    taken = [first]

    def continued() -> Iterator[str]:
        size = 0
        while (text := taken[-1][1]) is not None and (size := size + len(text)) <= LONGEST_LINE:
            yield text + "\n"
            if len(taken) == MOST_LINES_IN_ROW or (following := line_at(at + len(taken))) is None:
                return
            taken.append(following)

    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    try:
        fields = next(csv.reader(continued(), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        fields = []
    if fields and (len(taken) == 1 or _is_one_row(taken, fields, separator, width or len(fields))):
        return (number, fields, None), len(taken)
    return (number, [], UNREADABLE), 1


def _is_one_row(lines: list[Line], fields: list[str], separator: str, width: int) -> bool:
    """Return whether `lines` are one multi-line row, and not complete rows between two stray quotes."""
    whole = sum((text or "").count(separator) >= width - 1 for _, text, _ in lines)
    return len(fields) == width and (width == 1 or whole < max(2, 0.8 * len(lines)))
