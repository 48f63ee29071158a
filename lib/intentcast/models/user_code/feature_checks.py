"""Checks the function that `extra_features` names, before a model comes to depend on it."""

import numpy as np
import pandas as pd
import pyarrow as pa

from intentcast.config.recipe import UserCode
from intentcast.errors import UserError, listing
from intentcast.models.user_code.features import new_columns, returned_frame
from intentcast.schemas import FEATURES, NUMBERS

_SINGLE_ROWS, _BATCHES = 20, 8
# As a share of a column's standard deviation. Vectorised arithmetic may round differently in another batch.
_TOLERANCE = 1e-5


def checked_columns(function: str, code: UserCode, examples: pa.Table) -> dict[str, np.ndarray]:
    """Return the columns that `function` adds to `examples`, or raise a `UserError` if a model cannot use them."""
    frame = returned_frame(function, code, examples)
    if changed := [name for name in FEATURES.names if name in frame and not _is_same(frame[name], examples[name])]:
        raise UserError(
            f'"{function}" returned new values for {listing(changed)}, which is the name of a built-in feature.\n'
            "Give each new column a name of its own."
        )
    columns = new_columns(function, frame)
    if not columns:
        raise UserError(f'"{function}" returned no new column.\nReturn at least one, or remove extra_features.')
    if infinite := [name for name, values in columns.items() if np.isinf(values).any()]:
        raise UserError(
            f'"{function}" returned an infinity in {listing(infinite)}.\n'
            "Look for a division by zero or a logarithm of zero, and return NaN where a value is unknown."
        )
    _check_row_independence(function, code, examples, columns)
    return columns


def _is_same(returned: pd.Series, given: pa.ChunkedArray) -> bool:
    try:
        return pa.array(returned, given.type).to_pandas().equals(given.to_pandas())
    except pa.ArrowException:
        return False


def _check_row_independence(function: str, code: UserCode, examples: pa.Table, whole: dict[str, np.ndarray]) -> None:
    """Compute the columns again for single rows and for shuffled batches, and require the same values."""
    shuffled = np.random.default_rng(0).permutation(len(examples))
    batches = [*shuffled[:_SINGLE_ROWS, None], *np.array_split(shuffled, min(_BATCHES, len(examples)))]
    tolerances = {name: _TOLERANCE * np.nan_to_num(pd.Series(values).std()) for name, values in whole.items()}
    for rows in batches:
        part = new_columns(function, returned_frame(function, code, examples.take(rows)))
        differing = sorted(whole.keys() ^ part.keys()) or [
            name for name in whole if not np.allclose(part[name], whole[name][rows], 1e-9, tolerances[name], True)
        ]
        if differing:
            raise UserError(
                f'"{function}" gives an example another result in another batch, for {listing(differing)}. A batch '
                "holds other people and later cuts of the same person, so the model could see the future.\n"
                "Compute each row from that row alone: no mean, rank, shift, groupby, get_dummies or random number."
            )


def probe_examples() -> pa.Table:
    """Return three made-up examples to try a function on before there are real ones. They have zeros and nulls."""
    never = dict.fromkeys(("seconds_between_visits", "seconds_since_cart", "seconds_since_purchase"))
    never |= dict.fromkeys(("days_since_order", "days_since_first_order", "days_between_orders", "overdue"))
    once = dict.fromkeys(("events", "pages", "active_days", "devices", "history_days"), 1.0)
    first_visit = dict.fromkeys(NUMBERS, 0.0) | never | once | {name: 1.0 for name in NUMBERS if "page_views" in name}
    rows = [
        numbers
        | {"step_events": ["(unknown)"] * steps, "step_pages": ["/(unknown)"] * steps, "step_categories": [""] * steps}
        | {"step_products": [""] * steps, "basket_products": []}
        | {"step_ages": [30.0 * back for back in reversed(range(steps))], "clock": 1.74e9 + 40_000 * steps}
        | {"traits": ["device=mobile"] * (steps > 1), "attributes": []}
        for steps, numbers in ((1, first_visit), (2, dict.fromkeys(NUMBERS, 2.0)), (5, dict.fromkeys(NUMBERS, 5.0)))
    ]
    return pa.Table.from_pylist(rows, FEATURES)
