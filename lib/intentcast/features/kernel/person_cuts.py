"""The cuts of the `visitor`, `churn` and `customer` targets: a person at the end of a day."""

from collections.abc import Collection
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.features.kernel.clock import FOREVER, MICROS_A_DAY, day_numbers, end_of_day, on_the_clock
from intentcast.features.kernel.columns import Columns
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.rows import Kind
from intentcast.features.kernel.spans import Distinct, Spans, Subset
from intentcast.features.kernel.timeline import Timeline
from intentcast.schemas import CHURN_DAYS, CUSTOMER_DAYS, Target


def _qualifying(histories: Histories, target: Target) -> tuple[Timeline, int]:
    """Return the rows that make someone subject to the target, and for how many days each does."""
    if target is Target.CUSTOMER:
        return histories.orders, CUSTOMER_DAYS
    lookback = histories.spec.lookback_days
    return histories.visits, min(CHURN_DAYS, lookback) if target is Target.CHURN else lookback


def person_cuts(histories: Histories, days: Collection[date], target: Target = Target.VISITOR) -> pa.Table:
    """Return a cut for each of the target's people on each day. It is `active` on the day of a visit or order."""
    rows, length = _qualifying(histories, target)
    history, seen = rows.numpy("history"), rows.numpy("day")
    # Each row stands for the days up to the person's next, or until it no longer counts.
    next_seen = np.where(history == np.roll(history, -1), np.roll(seen, -1), seen + length)
    next_seen[-1:] = seen[-1:] + length
    wanted = day_numbers(days)
    listed = Spans(*(np.searchsorted(wanted, day) for day in (seen, np.minimum(next_seen, seen + length)))).listed()
    ends = np.array([end_of_day(day, histories.spec.zone) for day in sorted(days)], np.int64)
    day = wanted[listed.position]
    return pa.table(
        {"history": history[listed.cut], "micros": ends[listed.position], "day": day, "active": day == seen[listed.cut]}
    )


def is_subject(histories: Histories, cuts: pa.Table, target: Target) -> np.ndarray:
    """Return whether each cut's person is one of the target's people."""
    rows, length = _qualifying(histories, target)
    return rows.look_back(Columns(cuts), length).sizes > 0


def cuts_at(histories: Histories, micros: int) -> pa.Table:
    """Return a cut at this instant for each person who visited in its look-back, or has ever bought.

    `seen_on` is the day of their last visit in the look-back, and `listed_devices` has the devices of those visits.
    `bought_on` is the day of their last order, and `spent` is net of all refunds, or null if no order has a value.
    """
    times, visits = np.full(len(histories.keys), micros), histories.visits
    day = (on_the_clock(times, histories.spec.zone) // MICROS_A_DAY).astype(np.int32)
    cuts = pa.table({"history": np.arange(len(times)), "micros": times, "day": day})
    spans = visits.look_back(Columns(cuts), histories.spec.lookback_days)
    seen_on = visits.at("day", spans.last_positions)
    devices = Distinct(visits.codes("visitor_id")).last_occurrences(spans, spans.listed())
    cuts = cuts.append_column("seen_on", seen_on).append_column("active", pc.equal(seen_on, day).fill_null(False))
    cuts = cuts.append_column("listed_devices", devices.nest(visits.at("visitor_id", devices.position)))
    orders = histories.orders
    placed = orders.between(Columns(cuts), "micros", -FOREVER, micros)
    lacks_values = (placed.sizes > 0) & (Subset(~np.isnan(orders.numpy("amount"))).count(placed) == 0)
    rows = histories.timeline(Kind.ORDER)
    spent = rows.between(Columns(cuts), "micros", -FOREVER, micros).sums(rows.numpy("amount")).clip(0)
    cuts = cuts.append_column("bought_on", orders.at("day", placed.last_positions))
    return cuts.append_column("spent", pa.array(spent, mask=lacks_values)).filter(
        (spans.sizes > 0) | (placed.sizes > 0)
    )
