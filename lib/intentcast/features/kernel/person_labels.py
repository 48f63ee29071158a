"""The labels of a person's cuts: whether they buy or return within the horizon, how soon, and for how much."""

import numpy as np
import pyarrow as pa

from intentcast.features.kernel.clock import micros_in
from intentcast.features.kernel.columns import Columns
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.rows import Kind
from intentcast.features.kernel.spans import Subset
from intentcast.features.kernel.timeline import Timeline
from intentcast.schemas import RECEIPT_DELAY, Target


def with_labels(histories: Histories, cuts: pa.Table, target: Target) -> pa.Table:
    """Add `label`, `label_known_on`, `days_to_label` and `revenue`, as far as the histories' rows reach.

    A purchase target drops the cuts that fall between a receipt page and its purchase.
    """
    at, horizon = Columns(cuts), histories.spec.horizon_of(target)
    day = at.numpy("day")

    def first_ahead(rows: Timeline, name: str) -> np.ndarray:
        return rows.number_at(name, rows.between(at, "day", day + 1, day + horizon).first_positions)

    if target is Target.CHURN:
        first = np.fmin(first_ahead(histories.visits, "day"), first_ahead(histories.timeline(Kind.LOGIN), "day"))
        revenue, kept = np.full(len(day), np.nan), np.full(len(day), True)
    else:
        outcomes = _each_once(histories.timeline(Kind.OUTCOME))
        purchases = Timeline(outcomes, np.flatnonzero(outcomes.numpy("is_purchase")))
        first, revenue = first_ahead(purchases, "day"), _revenue(outcomes, at, horizon)
        kept = ~(first_ahead(purchases, "micros") <= at.numpy("micros") + micros_in(RECEIPT_DELAY))

    label = ~np.isnan(first)
    columns = {
        "label": pa.array(label),
        "label_known_on": pa.array(day + horizon, pa.int32()),
        "days_to_label": pa.array(first - day, from_pandas=True),
        "revenue": pa.array(revenue * label, from_pandas=True),
    }
    return pa.table(dict(zip(cuts.column_names, cuts.columns, strict=True)) | columns).filter(kept)


def _each_once(outcomes: Timeline) -> Timeline:
    """An order comes once for each of its owners, and a person's history may hold several of those."""
    keys = [outcomes.numpy("history"), outcomes.numpy("micros"), outcomes.codes("name"), outcomes.numpy("is_purchase")]
    differs = np.any([np.diff(key, prepend=-2) != 0 for key in keys], axis=0)
    return Timeline(outcomes, np.flatnonzero(differs))


def _revenue(outcomes: Timeline, cuts: Columns, horizon: int) -> np.ndarray:
    """Return the horizon's purchases less its refunds, but at least 0, or NaN if a purchase has no value."""
    ahead, amounts = (
        outcomes.between(cuts, "day", cuts.numpy("day") + 1, cuts.numpy("day") + horizon),
        outcomes.numpy("amount"),
    )
    is_unknown = Subset(np.isnan(amounts) & outcomes.numpy("is_purchase")).count(ahead) > 0
    return np.where(is_unknown, np.nan, ahead.sums(amounts).clip(0))
