"""Which cuts are stored for training: a weighted sample, which has every cut that is known to be positive."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from intentcast.features.kernel.clock import day_numbers
from intentcast.features.kernel.columns import Columns, is_true

DRAWS = 2**20
"""A history's hash modulo this, as a share of it, is the history's draw. Spark uses that to drop most rows early."""

_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class CutSample:
    shares: Mapping[date, float]
    """The share of people to keep on each day."""
    idle_share: float = 1.0
    """The share of those people's days to keep, among the days on which they were not active."""

    def of(self, cuts: pa.Table, keys: np.ndarray) -> pa.Table:
        """Return the cuts that are kept, with the `weight` that stands for the rest. `keys` has each history's hash."""
        at, shares = Columns(cuts), np.array([self.shares[day] for day in sorted(self.shares)])
        key, day = keys[at.numpy("history")], at.numpy("day")
        of_people = shares[np.searchsorted(day_numbers(self.shares), day)]
        of_days = np.where(at.numpy("active"), 1.0, self.idle_share)
        # The same people are drawn on every day. Steps of the golden ratio spread each one's idle days evenly.
        idle_draw = (key // DRAWS % DRAWS / DRAWS + day * _GOLDEN_RATIO) % 1
        is_drawn = (key % DRAWS / DRAWS < of_people) & (idle_draw < of_days)
        label = is_true(cuts["label"]) if "label" in cuts.column_names else np.full(len(cuts), False)
        return cuts.append_column("weight", [np.where(label, 1.0, 1 / (of_people * of_days))]).filter(label | is_drawn)
