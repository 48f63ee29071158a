"""The long memory: features of all of a person's orders and refunds up to the cut, however old."""

import numpy as np

from intentcast.features.kernel.clock import FOREVER, MICROS_A_DAY
from intentcast.features.kernel.columns import Columns
from intentcast.features.kernel.shop import ShopState
from intentcast.features.kernel.spans import NONE, Subset
from intentcast.features.kernel.timeline import Timeline

WINDOWS = {"month": 28, "quarter": 91}
_MONTH = WINDOWS["month"]


def habits(days: np.ndarray, spent: np.ndarray, first: np.ndarray, last: np.ndarray) -> dict[str, np.ndarray]:
    """Return the features that follow from the days with orders, the spend, and the first and last order's age."""
    between = (first - last) / np.where(days > 1, days - 1, np.nan)
    # A month is added to a customer's age, or one who first bought yesterday would seem to buy daily.
    months = np.nan_to_num(first) / _MONTH + 1
    return {
        "order_value": spent / days.clip(1),
        "days_between_orders": between,
        "overdue": last / between.clip(1),
        "order_rate": days / months,
        "revenue_rate": spent / months,
    }


class MemoryIndex:
    """Indexes the `ORDER` rows once, for any number of cuts."""

    def __init__(self, rows: Timeline, shop: ShopState) -> None:
        self._rows, self._shop = rows, shop
        self._amounts = np.where(rows.numpy("is_purchase") | _is_dated(rows), rows.numpy("amount"), 0)
        self._orders = orders = Timeline(rows, np.flatnonzero(rows.numpy("is_purchase")))
        is_new = [np.diff(orders.numpy(name), prepend=-1) != 0 for name in ("history", "day")]
        self._new_days = Subset(is_new[0] | is_new[1])

    def features(self, cuts: Columns) -> dict[str, np.ndarray]:
        """Return each feature's column. NaN stands for null. Revenue is net of refunds, and never below 0."""
        rows, orders, now = self._rows, self._orders, cuts.numpy("micros")

        def revenue(since: np.ndarray | int) -> np.ndarray:
            return rows.between(cuts, "micros", since, now).sums(self._amounts).clip(0)

        placed, spent = orders.between(cuts, "micros", -FOREVER, now), revenue(-FOREVER)
        days = self._new_days.count(placed)
        first, last = (
            (now - orders.micros_at(at)) / MICROS_A_DAY for at in (placed.first_positions, placed.last_positions)
        )
        months_logged = self._shop.days_of_orders(cuts.numpy("day")).clip(_MONTH) / _MONTH
        starts = {name: now - length * MICROS_A_DAY + 1 for name, length in WINDOWS.items()}
        return {
            "orders": placed.sizes,
            "order_days": days,
            "past_revenue": spent,
            "last_order_value": np.nan_to_num(orders.number_at("amount", placed.last_positions)),
            **{f"orders_{name}": orders.since(placed, cuts, start).sizes for name, start in starts.items()},
            **{f"revenue_{name}": revenue(start) for name, start in starts.items()},
            "days_since_order": last,
            "days_since_first_order": first,
            **habits(days, spent, first, last),
            "order_rate_logged": days / months_logged,
            "revenue_rate_logged": spent / months_logged,
        }


def _is_dated(rows: Timeline) -> np.ndarray:
    """Return whether each refund names no order, or comes at least a day after its order.

    An export may give a refund its order's time, weeks before anyone knew of it. No feature may see that one.
    """
    codes, micros, is_purchase = rows.codes("name"), rows.numpy("micros"), rows.numpy("is_purchase")
    keys, places = np.unique(rows.numpy("history").astype(np.int64) << 32 | (codes + 1), return_inverse=True)
    ordered_at = np.full(len(keys), np.inf)
    np.minimum.at(ordered_at, places[is_purchase], micros[is_purchase])
    return (codes == NONE) | (micros >= ordered_at[places] + MICROS_A_DAY)
