"""A selection of a table's rows that copies only the columns that are asked for."""

from functools import cache

import numpy as np
import pyarrow as pa

from intentcast.features.kernel.spans import NONE


class _Stored:
    """Converts each column of a table at most once, for all selections of it."""

    def __init__(self, table: pa.Table) -> None:
        self.arrow = arrow = cache(lambda name: table[name].combine_chunks())
        self.numpy = cache(lambda name: arrow(name).to_numpy(zero_copy_only=False))
        self.encoded = cache(lambda name: arrow(name).dictionary_encode())


class Columns:
    _stored: _Stored
    _rows: np.ndarray

    def __init__(self, source: "pa.Table | Columns", positions: np.ndarray | None = None) -> None:
        """Select these positions of a table or of another selection, or else all of them."""
        is_selection = isinstance(source, Columns)
        stored: _Stored = source._stored if is_selection else _Stored(source)
        rows: np.ndarray = source._rows if is_selection else np.arange(len(source))
        rows = rows if positions is None else rows[positions]
        self._stored, self._rows = stored, rows
        self.numpy = cache(lambda name: stored.numpy(name)[rows])
        self.codes = cache(lambda name: stored.encoded(name).indices.fill_null(NONE).to_numpy()[rows])
        """A text column's positions in its `dictionary`, with `NONE` for null."""

    def __len__(self) -> int:
        return len(self._rows)

    def dictionary(self, name: str) -> pa.Array:
        return self._stored.encoded(name).dictionary

    def at(self, name: str, positions: np.ndarray) -> pa.Array:
        """Return a column's values at these positions, with a null for `NONE`."""
        return self._stored.arrow(name).take(pa.array(pick(self._rows, positions), mask=positions == NONE))

    def number_at(self, name: str, positions: np.ndarray) -> np.ndarray:
        """Return a column's values at these positions as floats, with NaN for `NONE`."""
        return np.append(self.numpy(name), np.nan)[positions]

    def micros_at(self, positions: np.ndarray) -> np.ndarray:
        """Return the times at these positions as floats, with NaN for `NONE`. They are exact until the year 2255."""
        return self.number_at("micros", positions)


def pick(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the integers at these positions, with `NONE` for `NONE`."""
    return np.append(values, NONE)[positions]


def is_true(condition: pa.Array) -> np.ndarray:
    """Return a boolean array in NumPy, with false for null."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)
