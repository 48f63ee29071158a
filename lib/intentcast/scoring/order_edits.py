"""Builds counterfactual examples whose past orders differ, with all of the long memory adjusted to match."""

import numpy as np
import pyarrow as pa

from intentcast.features.kernel.memory import WINDOWS, habits
from intentcast.models.inputs.raw import column
from intentcast.schemas import MEMORY_NUMBERS
from intentcast.scoring.edits import with_columns

_NEVER = ("days_since_order", "days_since_first_order", "days_between_orders", "overdue")


def without_orders(examples: pa.Table) -> pa.Table:
    """Return `examples` with the long memory of someone who has never bought."""
    return with_columns(examples, **{name: np.nan if name in _NEVER else 0.0 for name in MEMORY_NUMBERS})


def with_last_order_only(examples: pa.Table) -> pa.Table:
    """Return `examples` with only the latest of their orders."""
    value, last = column(examples, "last_order_value"), column(examples, "days_since_order")
    recent = {
        f"{kind}_{name}": amount * (last < days)
        for kind, amount in (("orders", 1), ("revenue", value))
        for name, days in WINDOWS.items()
    }
    return _with_memory(examples, orders=1, order_days=1, past_revenue=value, days_since_first_order=last, **recent)


def with_values_scaled(examples: pa.Table, factor: float) -> pa.Table:
    """Return `examples` with the value of every order multiplied by `factor`."""
    names = ("past_revenue", "last_order_value", *(f"revenue_{name}" for name in WINDOWS))
    return _with_memory(examples, **{name: column(examples, name) * factor for name in names})


def spread_out(examples: pa.Table, factor: float) -> pa.Table:
    """Return `examples` with the gaps between their orders multiplied by `factor`, and the last one where it was."""
    last, recent = column(examples, "days_since_order"), {}
    for name in WINDOWS:
        orders = column(examples, f"orders_{name}")
        recent[f"orders_{name}"] = fewer = np.ceil(orders / factor)
        recent[f"revenue_{name}"] = column(examples, f"revenue_{name}") * fewer / orders.clip(1)
    first = last + factor * (column(examples, "days_since_first_order") - last)
    return _with_memory(examples, days_since_first_order=first, **recent)


def moved_back(examples: pa.Table, days: np.ndarray | float) -> pa.Table:
    """Return `examples` with every order `days` earlier, or later if that is negative.

    Only the last order's age is known, so a window's totals change only when that order leaves or enters it.
    """
    ages = {name: column(examples, name) + days for name in ("days_since_order", "days_since_first_order")}
    recent = {}
    for name, length in WINDOWS.items():
        was_in, is_in = column(examples, "days_since_order") < length, ages["days_since_order"] < length
        for kind, of_the_last in (("orders", 1), ("revenue", column(examples, "last_order_value"))):
            recent[f"{kind}_{name}"] = np.where(was_in, column(examples, f"{kind}_{name}"), of_the_last) * is_in
    return _with_memory(examples, **ages, **recent)


def _with_memory(examples: pa.Table, **changed: np.ndarray | float) -> pa.Table:
    """Return `examples` with these numbers replaced, and with those that follow from them computed again."""
    edited = with_columns(examples, **changed)
    given = (
        column(edited, name) for name in ("order_days", "past_revenue", "days_since_first_order", "days_since_order")
    )
    derived = habits(*given)
    for rate, total in (("order_rate_logged", "order_days"), ("revenue_rate_logged", "past_revenue")):
        before = column(examples, total)
        derived[rate] = column(examples, rate) * column(edited, total) / np.where(before > 0, before, 1)
    return with_columns(edited, **derived)
