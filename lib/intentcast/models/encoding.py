"""Turns raw examples into arrays. Training, the night and the registered model all encode with this."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from intentcast.config.recipe import UserCode
from intentcast.models.inputs.demography import Demography
from intentcast.models.inputs.merging import merge
from intentcast.models.inputs.raw import (
    Examples,
    Scaling,
    Words,
    bincount_by_row,
    column,
    hash_uniform,
    log_numbers,
    parent_indices,
)
from intentcast.models.inputs.sequences import Steps
from intentcast.models.published import published
from intentcast.models.user_code.features import ExtraFeatures

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2

Arrays = dict[str, np.ndarray]


class Encoding(BaseModel):
    """Which inputs a model takes, and all that was learnt about them from the training examples."""

    inputs: list[str]
    events: list[str] = []
    pages: list[str] = []
    categories: list[str] = []
    traits: list[str] = []
    numbers: list[str] = []
    number_scaling: Scaling = Scaling()
    gap_scaling: Scaling = Scaling()
    engineered: dict[str, Any] | None = None
    """The fields of the published `Engineered` input, for a model that takes it."""
    demography: Demography | None = None
    extra_features: ExtraFeatures | None = None
    user_code: UserCode = UserCode()
    """The modules that define the extra features and the user's estimator."""

    drop_unknown_events: bool = False
    unknown_pages_to_parent: bool = False
    length_limit: int | None = None
    merging: str = "none"
    shuffle_seed: int | None = None
    without: list[str] = []

    def steps(self, examples: Examples) -> Steps:
        """Return the steps of `examples`, after the filtering, truncation and merging that this encoding asks for."""
        steps = Steps.of(examples)
        if self.drop_unknown_events:
            steps = steps.only_events(set(self.events))
        if self.unknown_pages_to_parent:
            steps = steps.under_known_pages(set(self.pages))
        if self.length_limit:
            steps = steps.latest(self.length_limit)
        return steps if self.merging == "none" else merge(steps, self.merging)


@dataclass(frozen=True)
class Encoded:
    per_step: Arrays
    """Arrays with one row for each step, flattened over the examples."""
    per_example: Arrays
    starts: np.ndarray
    lengths: np.ndarray


def _tokens(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    columns = (
        ("click", steps.events, encoding.events),
        ("page", steps.pages, encoding.pages),
        ("page", steps.categories, encoding.categories),
    )
    places = [words.indices_in([] if group in encoding.without else known) for group, words, known in columns]
    return (np.column_stack(places) + FIRST_WORD).astype(np.int32)


def _times(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    # `ln(1 + seconds) / 5` puts a second near 0.1, a minute near 0.8 and four weeks near 3.
    return np.log1p(np.column_stack([steps.gaps, steps.ages.clip(0)])) / 5 * ("time" not in encoding.without)


def _numbers(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    built_in = encoding.number_scaling.apply(log_numbers(examples, encoding.numbers))
    if encoding.extra_features is None:
        return built_in
    return np.hstack([built_in, encoding.extra_features.encode(examples, encoding.user_code)], dtype=np.float32)


def _traits(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    places = Words.of(examples, "traits").indices_in(encoding.traits) + 1
    return (
        bincount_by_row(len(examples), parent_indices(examples, "traits"), places, len(encoding.traits) + 1) > 0
    ).astype(np.uint8)


def _customer(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    assert encoding.demography
    known = encoding.demography.has_an_attribute(examples)
    return np.column_stack([known, encoding.demography.of_user(examples)]) * ("user" not in encoding.without)


def _recent(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    """Summarise the sequence for trees: each event's count and latest age, the last five gaps and the last page."""
    rows, width = len(examples), len(encoding.events) + 1
    event, log_ages = steps.events.indices_in(encoding.events) + 1, np.log1p(steps.ages.clip(0))
    since = np.full((rows, width), 20.0)
    np.minimum.at(since, (steps.example_index, event), log_ages)
    gaps = bincount_by_row(rows, steps.example_index, np.minimum(steps.steps_back, 5), 6, steps.gaps)[:, :5]
    last_page = steps.pages.indices_in(encoding.pages)[steps.steps_back == 0]
    return np.column_stack([bincount_by_row(rows, steps.example_index, event, width), since, gaps, last_page + 1])


class Input(NamedTuple):
    """One named array that a model can take."""

    compute: Callable[[Examples, Steps, Encoding], np.ndarray]
    per_step: bool = False
    """Whether the array has a row for each step. Otherwise it has a row for each example."""


_INPUTS = {
    "tokens": Input(_tokens, per_step=True),
    "times": Input(_times, per_step=True),
    "numbers": Input(_numbers),
    "traits": Input(_traits),
    "customer": Input(_customer),
    "recent": Input(_recent),
}


def encode(examples: Examples, encoding: Encoding) -> Encoded:
    """Return the arrays named in `encoding.inputs` for raw examples, without padding."""
    steps = encoding.steps(examples)
    per_step: Arrays = {}
    per_example: Arrays = {}
    for name in encoding.inputs:
        definition = _INPUTS.get(name) or published("inputs")[name]
        array = definition.compute(examples, steps, encoding)
        arrays = per_step if definition.per_step else per_example
        arrays[name] = array.astype(np.float32) if array.dtype == np.float64 else array
    if encoding.shuffle_seed is not None:
        # Each step keeps its own gap, so that only the order is lost.
        clock = column(examples, "clock")[steps.example_index] + encoding.shuffle_seed / 7
        order = np.lexsort((hash_uniform(clock, steps.steps_back, steps.ages), steps.example_index))
        per_step = {name: array[order] for name, array in per_step.items()}
    return Encoded(per_step, per_example, steps.starts, steps.lengths)


def padded(encoded: Encoded, rows: np.ndarray, steps: int) -> Arrays:
    """Return a model's inputs for `rows`, padded to `steps` steps. Padding goes on the right, where cuDNN needs it."""
    real = np.arange(steps) < encoded.lengths[rows, None]
    places = np.where(real, encoded.starts[rows, None] + np.arange(steps), 0)
    sequences = {name: array[places] * real[..., None] for name, array in encoded.per_step.items()}
    return sequences | {name: array[rows] for name, array in encoded.per_example.items()}


def batches_by_length(encoded: Encoded, size: int) -> Iterator[tuple[np.ndarray, Arrays]]:
    """Yield the row numbers and padded inputs of each batch. Rows are bucketed by length to minimise padding."""
    order = np.argsort(encoded.lengths, kind="stable") if encoded.per_step else np.arange(len(encoded.lengths))
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        longest = int(encoded.lengths[rows].max())
        # Few distinct shapes keep a compiling backend from compiling for each batch.
        stride = max(2, 2 ** (longest.bit_length() - 2))
        yield rows, padded(encoded, rows, -(-longest // stride) * stride)
