"""What the kernel knows of the whole shop, as opposed to one person."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.features.kernel.clock import day_numbers
from intentcast.features.kernel.columns import Columns, pick
from intentcast.features.kernel.spans import NONE
from intentcast.features.kernel.timeline import Timeline
from intentcast.schemas import UNDATED

POPULARITY_DAYS = 28
ALL_ORDERS = "orders"
"""The name in `ShopState.popularity` that counts every order. The others are `product=...` and `category=...`."""

ORDER_COUNTS = pa.schema({"name": pa.string(), "orders": pa.int64(), "day": pa.date32()})


@dataclass(frozen=True)
class ShopState:
    logs_begin: date
    popularity: pa.Table = field(default_factory=ORDER_COUNTS.empty_table)
    """How many orders of each day had each product and category."""
    rates: Mapping[str, tuple[date, float]] | None = None
    """For each currency, the day after which its rate is known, and that rate. None takes amounts as they are."""
    orders_begin: date = date.max
    """The day of the first purchase, which precedes the logs where an orders file goes further back."""

    def days_logged(self, days: np.ndarray) -> np.ndarray:
        """Return the number of days from the first of the logs to each of `days`, inclusive."""
        return days - day_numbers([self.logs_begin]) + 1

    def days_of_orders(self, days: np.ndarray) -> np.ndarray:
        """Return the same from the first day of the logs or of the orders."""
        return days - day_numbers([min(self.logs_begin, self.orders_begin)]) + 1

    def rates_of(self, events: Columns) -> np.ndarray:
        """Return the factor for each event's amounts, or NaN if its currency had no known rate by its day."""
        if self.rates is None:
            return np.ones(len(events))
        known = [self.rates.get(code, (UNDATED, np.nan)) for code in events.dictionary("currency").to_pylist()]
        days, rates = zip(*known, (UNDATED, 1.0), strict=True)
        codes, after = events.codes("currency"), np.array([(day - UNDATED).days for day in days])
        return np.where(events.numpy("day") > after[codes], np.array(rates)[codes], np.nan)

    def order_shares(self, kind: str, names: pa.Array, codes: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Return how many in a thousand orders had the product or category `names[code]`, before each of `days`."""
        counts, known = self._index
        places = pc.index_in(pc.binary_join_element_wise(kind, names, "="), known).fill_null(NONE).to_numpy()

        def orders(place: np.ndarray) -> np.ndarray:
            spans = counts.between(Columns(pa.table({"history": place})), "day", days - POPULARITY_DAYS, days - 1)
            return spans.sums(counts.numpy("orders"))

        everything = orders(np.full(len(days), pc.index(known, ALL_ORDERS).as_py()))
        return 1000 * orders(pick(places, codes)) / everything.clip(1)

    @cached_property
    def _index(self) -> tuple[Timeline, pa.Array]:
        """The counts as a timeline in which each name is a history, and the names."""
        names = self.popularity["name"].combine_chunks().dictionary_encode()
        columns = {"day": self.popularity["day"].cast(pa.int32()), "orders": self.popularity["orders"]}
        counts = pa.table({"history": names.indices} | columns)
        return Timeline(counts.sort_by([("history", "ascending"), ("day", "ascending")])), names.dictionary
