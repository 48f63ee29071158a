"""The cuts of the `session` target: a session just after one of its page views."""

from collections.abc import Collection
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.features.kernel.clock import MICROS_A_DAY, day_numbers, micros_in, on_the_clock
from intentcast.features.kernel.columns import is_true, pick
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.rows import Kind
from intentcast.features.kernel.spans import NONE, PositionLists
from intentcast.features.kernel.timeline import in_own_session
from intentcast.schemas import CUT_PAGE_VIEWS, RECEIPT_DELAY

AT_ONCE = timedelta(seconds=2)
"""A purchase event that its receipt page sends comes within this of that page's view."""


class Sessions:
    """Each `SESSION` row with its events, its first purchase, and its page views before that purchase."""

    def __init__(self, histories: Histories) -> None:
        self._spec, self._events, self._rows = histories.spec, histories.events, histories.timeline(Kind.SESSION)
        events, rows = self._events, self._rows
        spans = events.between(rows, "micros", rows.numpy("micros"), rows.numpy("until"))
        self._own = own = in_own_session(events, spans.listed(), rows)
        self._bought = own.where(events.numpy("is_purchase")[own.position]).ends()[0]
        views = own.where(events.numpy("is_view")[own.position])
        self._receipt_at = self._find_receipts(views)
        self._views = views.where(~(events.numpy("micros")[views.position] >= self._receipt_at[views.cut]))

    def at_page_views(self, logged: Collection[date]) -> pa.Table:
        """Return labelled cuts at `CUT_PAGE_VIEWS`. A session that may go on in a day not `logged` has no label."""
        page_view = self._views.ranks + 1
        chosen = np.isin(page_view, CUT_PAGE_VIEWS)
        cuts = self._labelled(self._views.cut[chosen], self._views.position[chosen], logged)
        return cuts.append_column("page_view", [page_view[chosen]])

    def at_last_page_view(self) -> tuple[pa.Table, pa.Table]:
        """Return each session at its last page view before any purchase, and those that have none at their start."""
        last = self._views.ends()[1]
        viewed, unviewed = np.flatnonzero(last != NONE), np.flatnonzero(last == NONE)
        viewed_at, started_at = self._events.numpy("micros")[last[viewed]], self._rows.numpy("micros")[unviewed]
        return self._cuts(viewed, viewed_at), self._cuts(unviewed, started_at)

    def at_end(self, logged: Collection[date], pages: Collection[str], events: Collection[str]) -> pa.Table:
        """Return each session once, at its last event that is not `hidden` and is before the funnel's pages and events.

        The publications cut sessions so. Unlike the other cuts, this one depends on what follows it.
        """
        own, edge = self._own, np.full(len(self._rows), np.nan)
        if pages or events:
            in_funnel = np.zeros(len(own.position), bool)
            for name, values in (("page", pages), ("event", events)):
                in_funnel |= is_true(pc.is_in(self._events.at(name, own.position), pa.array(values, pa.string())))
            edge = np.fmin(self._receipt_at, self._events.micros_at(own.where(in_funnel).ends()[0]))
        too_late = self._events.numpy("micros")[own.position] >= edge[own.cut]
        last = own.where(~too_late & ~self._events.numpy("hidden")[own.position]).ends()[1]
        return self._labelled(np.flatnonzero(last != NONE), last[last != NONE], logged)

    def _find_receipts(self, views: PositionLists) -> np.ndarray:
        """Return the time from which each session's events may give its purchase away, or NaN if it has none.

        The receipt is the page that the purchase names, or else the one viewed at the same moment. Failing both, the
        purchase event came late, and any page of the minute before it may be the receipt.
        """
        events, at_once, longest = self._events, micros_in(AT_ONCE), micros_in(RECEIPT_DELAY)
        bought_at, page = events.micros_at(self._bought), pick(events.codes("page"), self._bought)
        views = views.where(self._bought[views.cut] != NONE)
        lead, viewed = (
            bought_at[views.cut] - events.numpy("micros")[views.position],
            events.codes("page")[views.position],
        )
        named = views.where((viewed == page[views.cut]) & (viewed != NONE) & (lead >= 0) & (lead <= longest))
        unnamed_at = bought_at - np.where(views.where(np.abs(lead) <= at_once).sizes > 0, at_once, longest)
        return np.minimum(np.where(named.sizes > 0, events.micros_at(named.ends()[0]), unnamed_at), bought_at - at_once)

    def _cuts(self, sessions: np.ndarray, micros: np.ndarray) -> pa.Table:
        rows = self._rows
        return pa.table(
            {name: rows.at(name, sessions) for name in ("history", "day", "visitor_id", "given_session")}
            | {"session_id": rows.at("name", sessions), "started_micros": rows.at("micros", sessions)}
            | {"micros": micros, "purchased": self._bought[sessions] != NONE}
            | {"active": np.ones(len(sessions), bool)}
        )

    def _labelled(self, sessions: np.ndarray, positions: np.ndarray, logged: Collection[date]) -> pa.Table:
        times_out = self._rows.numpy("until")[sessions] + micros_in(self._spec.gap)
        over_on = (on_the_clock(times_out, self._spec.zone) // MICROS_A_DAY).astype(np.int32)
        label = pa.array(self._bought[sessions] != NONE, mask=~np.isin(over_on, day_numbers(logged)))
        cuts = self._cuts(sessions, self._events.numpy("micros")[positions])
        return cuts.append_column("label", label).append_column("label_known_on", [over_on])
