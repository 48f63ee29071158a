"""Builds counterfactual examples: something is removed, and the counts that depend on it are adjusted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.event_mapping import EventMapping
from intentcast.models.inputs.raw import column, parent_indices
from intentcast.schemas import STEP_NAMES

DAY = 86_400
_UNKNOWN = "(unknown)"


def items(examples: pa.Table, name: str) -> pa.Array:
    """Return the items of the list column `name`, flattened."""
    return pc.list_flatten(examples[name]).combine_chunks()


def ages(examples: pa.Table) -> np.ndarray:
    """Return the age in seconds of every step, flattened."""
    return np.asarray(items(examples, "step_ages"))


def matching(examples: pa.Table, name: str, texts: np.ndarray) -> np.ndarray:
    """Return whether each item of the list column `name` equals its example's entry in `texts`."""
    own = pa.array(texts, pa.string()).take(parent_indices(examples, name))
    return np.asarray(pc.equal(items(examples, name), own).fill_null(False))


def among(examples: pa.Table, name: str, texts: tuple[str, ...]) -> np.ndarray:
    """Return whether each item of the list column `name` is one of `texts`."""
    return np.asarray(pc.is_in(items(examples, name), pa.array(texts, pa.string())))


def with_columns(examples: pa.Table, **columns: pa.Array | np.ndarray | float) -> pa.Table:
    """Return `examples` with these columns replaced. A single number fills its whole column."""
    for name, values in columns.items():
        array = values if isinstance(values, pa.Array) else pa.array(np.zeros(len(examples)) + values)
        examples = examples.set_column(examples.column_names.index(name), name, array)
    return examples


def with_items(examples: pa.Table, name: str, values: pa.Array, kept: np.ndarray | None = None) -> pa.Table:
    """Return `examples` with the items of the list column `name` replaced by `values`, and filtered by `kept`."""
    example_index = parent_indices(examples, name)
    if kept is not None:
        values, example_index = values.filter(kept), example_index[kept]
    ends = np.searchsorted(example_index, np.arange(len(examples) + 1)).astype(np.int32)
    return with_columns(examples, **{name: pa.ListArray.from_arrays(ends, values)})


def unrecognised(examples: pa.Table, name: str, texts: np.ndarray, prefix: str | np.ndarray = "") -> pa.Table:
    """Return `examples` with each one's `prefix + text` in the list column `name` replaced by an unknown word."""
    unknown = pa.array(np.full(len(examples), "", object) + prefix + _UNKNOWN, pa.string())
    found = matching(examples, name, prefix + texts)
    return with_items(
        examples, name, pc.if_else(found, unknown.take(parent_indices(examples, name)), items(examples, name))
    )


def without_trait(examples: pa.Table, traits: np.ndarray) -> pa.Table:
    """Return `examples` with one trait removed from each. `traits` has one entry for each example."""
    return with_items(examples, "traits", items(examples, "traits"), ~matching(examples, "traits", traits))


def without_steps(examples: pa.Table, gone: np.ndarray, mapping: EventMapping) -> pa.Table:
    """Return `examples` without the steps marked in `gone`, and with their counts lowered to match.

    An example that would have no step left keeps its newest, as an unknown event.
    """
    example_index, age = parent_indices(examples, "step_ages"), ages(examples)
    views, carts = (gone & among(examples, "step_events", names) for names in (mapping.views, mapping.carts))
    counted = {"events": gone}
    for name, steps in (("page_views", views), ("carts", carts)):
        counted |= {name: steps, f"{name}_in_sequence": steps}
        counted |= {f"{name}_week": steps & (age < 7 * DAY), f"{name}_day": steps & (age < DAY)}
    fewer = {
        name: (column(examples, name) - np.bincount(example_index, steps)).clip(0) for name, steps in counted.items()
    }

    is_newest = np.diff(example_index, append=-1) != 0
    stand_in = is_newest & (np.bincount(example_index, ~gone) == 0)[example_index]
    lists = {name: items(examples, name) for name in (*STEP_NAMES, "step_ages")}
    lists["step_events"] = pc.if_else(stand_in, _UNKNOWN, lists["step_events"])
    for name, values in lists.items():
        examples = with_items(examples, name, values, ~gone | stand_in)
    return with_columns(examples, **fewer)
