"""What a fact is, and the wording that all types of fact share."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import IntEnum

import numpy as np
import pandas as pd
import pyarrow as pa

from intentcast.config.feature_spec import FeatureSpec
from intentcast.models.inputs.raw import Words, column, parent_indices
from intentcast.schemas import Target
from intentcast.scoring import phrases
from intentcast.scoring.edits import DAY


@dataclass(frozen=True)
class ReasonContext:
    """The context that reasons are worded in."""

    spec: FeatureSpec
    target: Target
    outcome: str
    morning: date
    """The day on which the reasons are read, which "yesterday" is counted from."""


class Standing(IntEnum):
    """How much a fact tells a marketer. It orders the reasons, but never makes a fact a reason."""

    BASKET = 0
    PRODUCT, CATEGORY, BROWSING = 1, 2, 3
    """These name what someone looked at. Only the first of them that lowers the score is given."""
    USUAL = 4
    VAGUE = 5
    """It counts as usual, unless the person has a reason that is better than usual."""


@dataclass(frozen=True)
class Facts:
    """A batch of facts of one type. `without` has the counterfactual example of each."""

    rows: np.ndarray
    """The row of the example that each fact is about."""
    kinds: np.ndarray | str
    """The general wording, such as "added to the cart", by which people can be counted."""
    texts: np.ndarray
    """The full wording, such as "added to the cart yesterday"."""
    without: pa.Table
    standing: Standing = Standing.USUAL


def each(name: Callable[..., object], values: np.ndarray) -> np.ndarray:
    """Return `name(value)` for each value, calling it once for each distinct one."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return np.array([name(value) for value in distinct], object)[codes]


def when(examples: pa.Table, age: np.ndarray, context: ReasonContext) -> np.ndarray:
    """Return a phrase such as " yesterday" for each example's `age` in seconds."""
    morning = (context.morning - date(1970, 1, 1)).days
    # The clock has whole seconds, and a visitor's cut is the day's last microsecond.
    micros = column(examples, "clock") * 1e6 + 999_999 - np.round(age * 1e6)
    return each(phrases.days_ago, morning - micros // (DAY * 1e6))


def newest_traits(
    examples: pa.Table, label: str, most: int, skipped: tuple[str, ...] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and values of each example's `most` newest traits with this label."""
    words, example_index = Words.of(examples, "traits"), parent_indices(examples, "traits")
    values = np.array([word.partition("=")[2] for word in words.distinct], object)
    has = words.mapped(lambda word: word.startswith(f"{label}=") and word.partition("=")[2] not in skipped, bool)
    rows, codes = example_index[has], words.codes[has]
    early = np.arange(len(rows)) - np.searchsorted(rows, rows) < most
    return rows[early], values[codes[early]]
