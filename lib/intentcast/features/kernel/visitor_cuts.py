"""The cuts of the `visitor` target: everyone who was active in the look-back, at the end of a day."""

from collections.abc import Collection
from datetime import date

import numpy as np
import pyarrow as pa

from intentcast.features.kernel.clock import MICROS_A_DAY, day_numbers, end_of_day, micros_in, on_the_clock
from intentcast.features.kernel.columns import Columns
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.rows import Kind
from intentcast.features.kernel.spans import NONE, Distinct, Spans
from intentcast.features.kernel.timeline import Timeline
from intentcast.schemas import RECEIPT_DELAY


def visitor_cuts(histories: Histories, days: Collection[date]) -> pa.Table:
    """Return a cut for each person and day, with the day of their last visit as `seen_on`."""
    visits, spec = _visits(histories), histories.spec
    history, seen = visits.numpy("history"), visits.numpy("day")
    # Each visit stands for the days up to the person's next, or to the end of the look-back.
    next_seen = np.where(history == np.roll(history, -1), np.roll(seen, -1), seen + spec.lookback_days)
    next_seen[-1:] = seen[-1:] + spec.lookback_days
    wanted = day_numbers(days)
    covered = Spans(*(np.searchsorted(wanted, day) for day in (seen, np.minimum(next_seen, seen + spec.lookback_days))))
    listed = covered.listed()
    ends = np.array([end_of_day(day, spec.zone) for day in sorted(days)], np.int64)
    day, seen_on = wanted[listed.position], seen[listed.cut]
    return pa.table(
        {"history": history[listed.cut], "micros": ends[listed.position], "day": day}
        | {"seen_on": seen_on, "active": day == seen_on}
    )


def cuts_at(histories: Histories, micros: int) -> pa.Table:
    """Return a cut at this instant for each person who was active in its look-back."""
    times = np.full(len(histories.keys), micros)
    day = on_the_clock(times, histories.spec.zone) // MICROS_A_DAY
    cuts = pa.table({"history": np.arange(len(times)), "micros": times, "day": day})
    return cuts.filter(_visits(histories).look_back(Columns(cuts), histories.spec.lookback_days).sizes > 0)


def labelled_visitor_cuts(histories: Histories, days: Collection[date]) -> pa.Table:
    """Return the cuts with their `label`, without any that fall between a receipt page and its purchase."""
    cuts, outcomes = visitor_cuts(histories, days), histories.timeline(Kind.OUTCOME)
    at, horizon = Columns(cuts), histories.spec.horizon_days
    day = at.numpy("day")
    ahead = outcomes.between(at, "day", day + 1, day + horizon)
    bought_at = outcomes.micros_at(np.where(ahead.sizes > 0, ahead.start, NONE))
    labelled = cuts.append_column("label", [ahead.sizes > 0]).append_column("label_known_on", [day + horizon])
    return labelled.filter(~(bought_at <= at.numpy("micros") + micros_in(RECEIPT_DELAY)))


def with_devices(histories: Histories, cuts: pa.Table) -> pa.Table:
    """Add `listed_devices`, the devices on which the person was active in the look-back."""
    visits = _visits(histories)
    spans = visits.look_back(Columns(cuts), histories.spec.lookback_days)
    devices = Distinct(visits.codes("visitor_id")).last_occurrences(spans, spans.listed())
    return cuts.append_column("listed_devices", devices.nest(visits.at("visitor_id", devices.position)))


def _visits(histories: Histories) -> Timeline:
    return Timeline(histories.events, np.flatnonzero(~histories.events.numpy("offline")))
