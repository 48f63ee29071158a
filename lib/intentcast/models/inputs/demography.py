"""Encodes customer attributes and the visitor's country and device as numbers, ordinals or one-hot categories."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from intentcast.models.inputs.raw import Examples, Words, column, parent_indices

PLACE = ("country", "os", "browser", "device")
_MOST_LEVELS = 30


class Attribute(BaseModel):
    """The encoding of one attribute: a standardised number or rank, or a one-hot category."""

    name: str
    kind: Literal["number", "ordinal", "category"]
    levels: list[str] = []
    fill: float
    """The imputed value: the mean of a number, the median of an ordinal, the mode of a category."""
    mean: float = 0
    deviation: float = 1

    @classmethod
    def learn(
        cls, name: str, values: pd.Series, people: np.ndarray, order: Sequence[str] | None, fewest: int
    ) -> Self | None:
        """Return the encoding of `values`, or None if no level occurs for at least `fewest` people.

        `people` has the person of each value. `order` lists the levels of an ordinal attribute.
        """
        known = values.dropna()
        numbers = _numbers(known)
        if order is not None and len(ranks := _levels(known, order).dropna()):
            return cls(name=name, kind="ordinal", levels=list(order), fill=ranks.median(), **_spread(ranks))
        if known.nunique() > 2 and numbers.notna().mean() > 0.95:
            return cls(name=name, kind="number", fill=numbers.mean(), **_spread(numbers))
        # A level that few people have would overfit, and could identify them.
        counts = pd.Series(people).groupby(values).nunique().sort_values(ascending=False, kind="stable")
        levels = list(counts[counts >= fewest].index[:_MOST_LEVELS])
        return cls(name=name, kind="category", levels=levels, fill=0) if levels else None

    def encode(self, values: pd.Series) -> np.ndarray:
        """Return `(values, levels)` for a category, and otherwise `(values, 1)`. Missing values are imputed."""
        if self.kind == "category":
            places = _levels(values, self.levels).where(values.notna(), self.fill)
            return places.to_numpy()[:, None] == np.arange(len(self.levels))
        numbers = _numbers(values) if self.kind == "number" else _levels(values, self.levels)
        return ((numbers.fillna(self.fill).to_numpy()[:, None] - self.mean) / self.deviation).clip(-10, 10)


def _numbers(values: pd.Series) -> pd.Series:
    return pd.to_numeric(values, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)


def _levels(values: pd.Series, levels: Sequence[str]) -> pd.Series:
    return values.map({level: place for place, level in enumerate(levels)}).astype(float)


def _spread(numbers: pd.Series) -> dict[str, Any]:
    return {"mean": numbers.mean(), "deviation": numbers.std(ddof=0) or 1}


def named_values(examples: Examples, source: str, names: Collection[str] | None = None) -> dict[str, pd.Series]:
    """Return a Series for each name, or each of `names`, from the `name=value` lists in the column `source`."""
    words, example_index = Words.of(examples, source), parent_indices(examples, source)
    parts = np.array([word.partition("=")[::2] for word in words.distinct], object).reshape(-1, 2)
    found = {}
    for name in sorted(set(parts[:, 0])) if names is None else names:
        has = (parts[:, 0] == name)[words.codes]
        values = np.full(len(examples), None, object)
        values[example_index[has]] = parts[words.codes[has], 1]
        found[name] = pd.Series(values)
    return found


def encode_attributes(examples: Examples, source: str, attributes: list[Attribute]) -> np.ndarray:
    """Return the encoded `attributes` side by side, read from the `name=value` lists in the column `source`."""
    values = named_values(examples, source, [attribute.name for attribute in attributes])
    return np.hstack([np.zeros((len(examples), 0)), *(one.encode(values[one.name]) for one in attributes)])


class Demography(BaseModel):
    """The encodings of the customer attributes (`user`) and of the country, OS, browser and device (`place`)."""

    user: list[Attribute]
    place: list[Attribute]
    longest_break: float
    """The imputed value of `seconds_between_visits` for a first visit: the largest in training."""

    @classmethod
    def learn(cls, examples: Examples, people: np.ndarray, ordinals: Mapping[str, Sequence[str]], fewest: int) -> Self:
        """Return the encodings learnt from `examples`. `people` has the person of each example."""

        def attributes(columns: dict[str, pd.Series]) -> list[Attribute]:
            learnt = (
                Attribute.learn(name, values, people, ordinals.get(name), fewest) for name, values in columns.items()
            )
            return [attribute for attribute in learnt if attribute]

        return cls(
            user=attributes(named_values(examples, "attributes")),
            place=attributes(named_values(examples, "traits", PLACE)),
            longest_break=np.nan_to_num(column(examples, "seconds_between_visits")).max(),
        )

    def has_an_attribute(self, examples: Examples) -> np.ndarray:
        """Return whether each example has an attribute that this model knows. Ones added later change no score."""
        words, names = Words.of(examples, "attributes"), {attribute.name for attribute in self.user}
        is_own = np.array([word.partition("=")[0] in names for word in words.distinct], bool)[words.codes]
        return np.bincount(parent_indices(examples, "attributes")[is_own], minlength=len(examples)) > 0

    def of_user(self, examples: Examples) -> np.ndarray:
        """Return the encoded customer attributes, as `(examples, columns)`."""
        return encode_attributes(examples, "attributes", self.user)
