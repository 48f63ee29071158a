"""Vectorised operations on one range of a sorted array for each cut."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

NONE = -1
"""The position that stands for no event."""

_LARGEST_TERM = 1e12


def prefix_sums(values: np.ndarray) -> np.ndarray:
    """Return the sum of the values before each position, and then the total."""
    return np.concatenate([[0], np.cumsum(values, dtype=np.int64)])


@dataclass(frozen=True)
class Spans:
    """Cut `i` has the positions from `start[i]` up to, but not including, `end[i]`."""

    start: np.ndarray
    end: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return self.end - self.start

    @property
    def first_positions(self) -> np.ndarray:
        return np.where(self.sizes > 0, self.start, NONE)

    @property
    def last_positions(self) -> np.ndarray:
        return np.where(self.sizes > 0, self.end - 1, NONE)

    def last(self, most: int) -> "Spans":
        """Shorten each span to its last `most` positions."""
        return Spans(np.maximum(self.start, self.end - most), self.end)

    def after(self, positions: np.ndarray) -> "Spans":
        """Shorten each span to what follows its entry in `positions`."""
        return Spans((positions + 1).clip(self.start, self.end), self.end)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of `values` in each span, to four decimals. NaN counts as 0.

        The sums are of integers, so that they do not depend on which other people share the chunk.
        """
        before = prefix_sums(np.rint(np.nan_to_num(values).clip(-_LARGEST_TERM, _LARGEST_TERM) * 1e4).astype(np.int64))
        return (before[self.end] - before[self.start]) / 1e4

    def listed(self) -> "PositionLists":
        """List every position of every span. This takes memory in proportion to the sum of their sizes."""
        offsets = prefix_sums(self.sizes)
        cut = np.repeat(np.arange(len(self.start)), self.sizes)
        return PositionLists(cut, np.arange(offsets[-1]) + (self.start - offsets[:-1])[cut], len(self.start))


@dataclass(frozen=True)
class PositionLists:
    """A list of positions for each of `cuts` cuts, stored flat: `position[j]` belongs to `cut[j]`, which ascends."""

    cut: np.ndarray
    position: np.ndarray
    cuts: int

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.cut, minlength=self.cuts)

    @property
    def ranks(self) -> np.ndarray:
        """Each position's place in its list, from 0."""
        return np.arange(len(self.cut)) - prefix_sums(self.sizes)[self.cut]

    def where(self, kept: np.ndarray) -> "PositionLists":
        return PositionLists(self.cut[kept], self.position[kept], self.cuts)

    def last(self, most: int) -> "PositionLists":
        """Shorten each list to its last `most` positions."""
        return self.where(np.cumsum(self.sizes)[self.cut] - np.arange(len(self.cut)) <= most)

    def or_none(self) -> "PositionLists":
        """Give each empty list the one position `NONE`."""
        empty = np.flatnonzero(self.sizes == 0)
        places = np.searchsorted(self.cut, empty)
        return PositionLists(np.insert(self.cut, places, empty), np.insert(self.position, places, NONE), self.cuts)

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and the last position of each list, or `NONE` for an empty list."""
        offsets, padded = prefix_sums(self.sizes), np.append(self.position, NONE)
        is_empty = offsets[:-1] == offsets[1:]
        return np.where(is_empty, NONE, padded[offsets[:-1]]), np.where(is_empty, NONE, padded[offsets[1:] - 1])

    def nest(self, values: pa.Array) -> pa.ListArray:
        """Turn one value for each position into one list for each cut."""
        return pa.ListArray.from_arrays(prefix_sums(self.sizes).astype(np.int32), values)


class Subset:
    """The events that meet a condition. Counting them in a span, or finding the last one, takes constant time."""

    def __init__(self, meets: np.ndarray) -> None:
        self.positions = np.flatnonzero(meets)
        self.before = prefix_sums(meets)
        self._padded = np.append(self.positions, NONE)

    def count(self, spans: Spans) -> np.ndarray:
        return self.before[spans.end] - self.before[spans.start]

    def last(self, spans: Spans) -> np.ndarray:
        """Return the position of the last such event in each span, or `NONE`."""
        return np.where(self.count(spans) > 0, self._padded[self.before[spans.end] - 1], NONE)


class Distinct:
    """Finds the distinct codes of a column within spans. `NONE` is no code."""

    def __init__(self, codes: np.ndarray) -> None:
        by_value = np.argsort(codes, kind="stable")
        repeats = codes[by_value[1:]] == codes[by_value[:-1]]
        self._next_repeat = np.full(len(codes), len(codes))
        self._next_repeat[by_value[:-1][repeats]] = by_value[1:][repeats]
        self._next_repeat[codes == NONE] = NONE

    def last_occurrences(self, spans: Spans, listed: PositionLists) -> PositionLists:
        """Keep, of `spans.listed()`, the last position of each value in each span."""
        return listed.where(self._next_repeat[listed.position] >= spans.end[listed.cut])
