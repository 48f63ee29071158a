"""Reads the columns of raw examples as NumPy arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

Examples: TypeAlias = pa.Table | pa.RecordBatch

NEVER = 1e7
"""The value that stands for the seconds since an event that did not happen in the look-back."""


@dataclass(frozen=True)
class Words:
    """Dictionary-encoded strings, so that work on a string is done once for each distinct value."""

    codes: np.ndarray
    distinct: list[str]

    @classmethod
    def of(cls, examples: Examples, name: str) -> Self:
        """Return the items of the list column `name`, flattened. A null becomes the empty string."""
        texts = pc.list_flatten(examples[name])
        # The kernel's lists have no nulls, and come encoded already.
        texts = texts.fill_null("") if texts.null_count else texts
        coded = (texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts).dictionary_encode()
        return cls(coded.indices.to_numpy().astype(np.int64), coded.dictionary.to_pylist())

    def __getitem__(self, places: np.ndarray) -> "Words":
        return Words(self.codes[places], self.distinct)

    def mapped(self, value: Callable[[str], float], kind: type = np.int64) -> np.ndarray:
        """Return `value(word)` for each item, as an array of the type `kind`."""
        return np.array([value(word) for word in self.distinct], kind)[self.codes]

    def renamed(self, name: Callable[[str], str]) -> "Words":
        """Return the items with each word replaced by `name(word)`."""
        codes: dict[str, int] = {}
        return Words(self.mapped(lambda word: codes.setdefault(name(word), len(codes))), list(codes))

    def indices_in(self, vocabulary: Sequence[str]) -> np.ndarray:
        """Return each item's index in `vocabulary`, or -1 if it is not there."""
        known = {word: place for place, word in enumerate(vocabulary)}
        return self.mapped(lambda word: known.get(word, -1))

    def count_distinct(self, keys: np.ndarray) -> dict[str, int]:
        """Return, for each word, the number of distinct `keys` that it occurs with. `keys` has one integer per code."""
        size = max(1, len(self.distinct))
        counts = np.bincount(np.unique(keys * size + self.codes) % size, minlength=len(self.distinct))
        return {word: int(count) for word, count in zip(self.distinct, counts, strict=True) if count}


class Scaling(BaseModel):
    """Standardises columns: `(value - mean) / deviation`, clipped to 10 deviations either way."""

    means: list[float] = []
    deviations: list[float] = []

    @classmethod
    def of(cls, values: np.ndarray, least_deviation: float = 0.05) -> Self:
        """Return the scaling of `(rows, columns)`, with no standard deviation below `least_deviation`."""
        return cls(means=values.mean(axis=0).tolist(), deviations=values.std(axis=0).clip(least_deviation).tolist())

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Return the standardised values as float32."""
        return ((values - self.means) / self.deviations).clip(-10, 10).astype(np.float32)


def list_lengths(examples: Examples, name: str) -> np.ndarray:
    """Return the length of each list in the column `name`. A null list has the length 0."""
    return pc.list_value_length(examples[name]).fill_null(0).to_numpy().astype(np.int64)


def parent_indices(examples: Examples, name: str) -> np.ndarray:
    """Return, for each item of the flattened list column `name`, the row that it comes from."""
    return np.repeat(np.arange(len(examples)), list_lengths(examples, name))


def column(examples: Examples, name: str) -> np.ndarray:
    """Return the column `name` as float64, with NaN for null."""
    return np.asarray(examples[name].to_numpy(zero_copy_only=False), np.float64)


def log_numbers(examples: Examples, names: Sequence[str]) -> np.ndarray:
    """Return `ln(1 + x)` of the named columns, as `(examples, names)`. A null counts as `NEVER`."""
    return np.log1p(np.nan_to_num(np.column_stack([column(examples, name) for name in names]), nan=NEVER).clip(0))


def bincount_by_row(
    rows: int, example_index: np.ndarray, places: np.ndarray, width: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return `(rows, width)`: the count, or the sum of `weights`, at each pair of row and column indices."""
    return np.bincount(example_index * width + places, weights, rows * width).reshape(rows, width).astype(np.float64)


def calendar(clock: np.ndarray) -> np.ndarray:
    """Return the month, day of the month, weekday from Monday and hour of each `clock` value, all counted from 0."""
    days = np.floor(np.nan_to_num(clock) / 86_400).astype("int64").astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    parts = [
        months.astype(int) % 12,
        (days - months).astype(int),
        (days.astype(int) + 3) % 7,
        np.nan_to_num(clock) // 3600 % 24,
    ]
    return np.column_stack(parts).astype(np.int32)


def hash_uniform(*numbers: np.ndarray) -> np.ndarray:
    """Hash each row of `numbers` to a uniform value in [0, 1).

    Unlike a random draw, it does not depend on the batch.
    """
    state = np.zeros(len(numbers[0]), np.uint64)
    for part in numbers:
        state += np.ascontiguousarray(part, np.float64).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return (state >> np.uint64(11)) / 2**53
