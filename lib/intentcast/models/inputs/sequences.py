"""The steps of many examples as flat arrays, and the ways to shorten them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow.compute as pc

from intentcast.models.inputs.raw import Examples, Words, list_lengths, parent_indices

_NAMES = ("step_events", "step_pages", "step_categories")


@dataclass(frozen=True)
class Steps:
    """Each array has one item for each step. An example's steps lie together, oldest first."""

    example_index: np.ndarray
    """The row of the example that each step belongs to."""
    events: Words
    pages: Words
    categories: Words
    ages: np.ndarray

    @classmethod
    def of(cls, examples: Examples) -> Self:
        """Return the steps of `examples`. Each example must have at least one."""
        lengths = list_lengths(examples, "step_ages")
        for name in _NAMES:
            if (list_lengths(examples, name) != lengths).any():
                raise ValueError(f"{name} and step_ages must be equally long in every example.")
        if (lengths == 0).any():
            raise ValueError("Every example needs at least one step.")
        events, pages, categories = (Words.of(examples, name) for name in _NAMES)
        ages = pc.list_flatten(examples["step_ages"]).to_numpy(zero_copy_only=False)
        return cls(parent_indices(examples, "step_ages"), events, pages, categories, ages)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of steps in each example."""
        return np.bincount(self.example_index)

    @cached_property
    def starts(self) -> np.ndarray:
        """The position of each example's first step."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def steps_back(self) -> np.ndarray:
        """For each step, the number of later steps in its example."""
        return (self.starts + self.lengths - 1)[self.example_index] - np.arange(len(self.example_index))

    @cached_property
    def gaps(self) -> np.ndarray:
        """For each step, the seconds since the previous one. An example's first step has 0."""
        gaps = -np.diff(self.ages, prepend=0.0)
        gaps[self.starts] = 0
        return gaps.clip(0)

    def take(self, places: np.ndarray) -> "Steps":
        """Return the steps that an array of positions, or a boolean mask, selects."""
        return Steps(
            self.example_index[places],
            self.events[places],
            self.pages[places],
            self.categories[places],
            self.ages[places],
        )

    def latest(self, limit: int) -> "Steps":
        """Return the last `limit` steps of each example."""
        return self.take(self.steps_back < limit)

    def only_events(self, names: set[str]) -> "Steps":
        """Return the steps whose event is in `names`. An example that would have none keeps its newest step."""
        kept = self.events.mapped(lambda event: event in names, bool)
        emptied = np.bincount(self.example_index, kept) == 0
        return self.take(kept | (emptied[self.example_index] & (self.steps_back == 0)))

    def under_known_pages(self, known: set[str]) -> "Steps":
        """Return the steps with each page replaced by its nearest ancestor in `known`."""

        def ancestor(page: str) -> str:
            while page not in known and parent(page) != page:
                page = parent(page)
            return page

        return replace(self, pages=self.pages.renamed(ancestor))


def parent(page: str) -> str:
    """Return the parent path, such as `/a/b` for `/a/b/c`. The root, and a name that is not a path, are unchanged."""
    return (page.rstrip("/").rpartition("/")[0] or "/") if page.startswith("/") else page
