"""Finds the events that each cut may see. Every feature starts from these spans, so none can see the future."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.features.kernel.columns import Columns, is_true
from intentcast.features.kernel.spans import PositionLists, Spans, Subset


class Timeline(Columns):
    """Rows in the order of `history` and then of time."""

    def __init__(self, source: pa.Table | Columns, positions: np.ndarray | None = None) -> None:
        super().__init__(source, positions)
        column = self.numpy
        self._keys = cache(lambda name: _pairs(column("history"), column(name)))

    def between(self, cuts: Columns, name: str, first: np.ndarray | float, last: np.ndarray | float) -> Spans:
        """Return, for each cut, its history's rows whose `micros` or `day` is from `first` to `last` inclusive."""
        return Spans(self._search(cuts, name, first), self._search(cuts, name, last + 1))

    def look_back(self, cuts: Columns, days: int) -> Spans:
        """Return, for each cut, its history's rows up to the cut, on its `day` or the `days - 1` before."""
        end = self._search(cuts, "micros", cuts.numpy("micros") + 1)
        return Spans(np.minimum(self._search(cuts, "day", cuts.numpy("day") - days + 1), end), end)

    def since(self, spans: Spans, cuts: Columns, micros: np.ndarray) -> Spans:
        """Narrow each cut's span to the rows from the time `micros` on."""
        return Spans(self._search(cuts, "micros", micros).clip(spans.start, spans.end), spans.end)

    def _search(self, cuts: Columns, name: str, least: np.ndarray | float) -> np.ndarray:
        return np.searchsorted(self._keys(name), _pairs(cuts.numpy("history"), least))


class Actions(Columns):
    """A timeline's events other than pings, followed by its pings.

    Someone who has only left a page open has their last ping as an action, since an example needs a step.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._acted, self._pings = Subset(~timeline.numpy("is_ping")), Subset(timeline.numpy("is_ping"))
        super().__init__(timeline, np.concatenate([self._acted.positions, self._pings.positions]))

    def within(self, look_back: Spans, part: Spans) -> Spans:
        """Return the actions in `part`, which is the whole of `look_back` or its later part, as spans of this table."""
        acted, pings = self._acted.before, self._pings.before
        last_ping = Spans(acted[-1] + pings[part.start], acted[-1] + pings[part.end]).last(1)
        has_acted = self._acted.count(look_back) > 0
        return Spans(
            np.where(has_acted, acted[part.start], last_ping.start), np.where(has_acted, acted[part.end], last_ping.end)
        )


def in_own_session(events: Columns, lists: PositionLists, cuts: Columns) -> PositionLists:
    """Keep those of each cut's listed events that have the cut's `visitor_id` and `given_session`."""
    everyone = np.arange(len(cuts))
    for name in ("visitor_id", "given_session"):
        ids = cuts.at(name, everyone)
        # An id that no event has must match none, not those whose id is null.
        codes = pc.index_in(ids, events.dictionary(name)).fill_null(-2).to_numpy()
        codes = np.where(is_true(ids.is_null()), -1, codes)
        lists = lists.where(events.codes(name)[lists.position] == codes[lists.cut])
    return lists


def _pairs(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
    """NumPy orders complex numbers by their real part first, so one binary search finds a history and a time in it."""
    return first + 1j * second
