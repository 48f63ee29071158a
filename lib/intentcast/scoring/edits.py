"""Reads and replaces the columns of examples, from which counterfactual examples are built."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.models.inputs.raw import column, parent_indices

DAY = 86_400
UNKNOWN = "(unknown)"


def items(examples: pa.Table, name: str) -> pa.Array:
    """Return the items of the list column `name`, flattened."""
    return pc.list_flatten(examples[name]).combine_chunks()


def ages(examples: pa.Table) -> np.ndarray:
    """Return the age in seconds of every step, flattened."""
    return np.asarray(items(examples, "step_ages"))


def newest(examples: pa.Table, steps: np.ndarray) -> np.ndarray:
    """Return each example's age of the latest step in the mask `steps`, or NaN if it has none."""
    age = np.full(len(examples), np.nan)
    np.fmin.at(age, parent_indices(examples, "step_ages")[steps], ages(examples)[steps])
    return age


def in_last_visit(examples: pa.Table) -> np.ndarray:
    """Return whether each step belongs to its example's last visit."""
    began = column(examples, "seconds_since_event") + column(examples, "last_visit_seconds")
    return ages(examples) <= began[parent_indices(examples, "step_ages")] + 1e-3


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


def raised(examples: pa.Table, by: Mapping[str, np.ndarray | float]) -> pa.Table:
    """Return `examples` with an amount added to each of these columns."""
    return with_columns(examples, **{name: column(examples, name) + amount for name, amount in by.items()})


def lowered(examples: pa.Table, by: Mapping[str, np.ndarray]) -> pa.Table:
    """Return `examples` with an amount taken from each of these columns, which stay at 0 or above."""
    return with_columns(examples, **{name: (column(examples, name) - amount).clip(0) for name, amount in by.items()})


def with_items(examples: pa.Table, name: str, values: pa.Array, kept: np.ndarray | None = None) -> pa.Table:
    """Return `examples` with the items of the list column `name` replaced by `values`, and filtered by `kept`."""
    example_index = parent_indices(examples, name)
    if kept is not None:
        values, example_index = values.filter(kept), example_index[kept]
    ends = np.searchsorted(example_index, np.arange(len(examples) + 1)).astype(np.int32)
    return with_columns(examples, **{name: pa.ListArray.from_arrays(ends, values)})


def unrecognised(examples: pa.Table, name: str, texts: np.ndarray, prefix: str | np.ndarray = "") -> pa.Table:
    """Return `examples` with each one's `prefix + text` in the list column `name` replaced by an unknown word."""
    unknown = pa.array(np.full(len(examples), "", object) + prefix + UNKNOWN, pa.string())
    found = matching(examples, name, prefix + texts)
    return with_items(
        examples, name, pc.if_else(found, unknown.take(parent_indices(examples, name)), items(examples, name))
    )


def without_trait(examples: pa.Table, traits: np.ndarray) -> pa.Table:
    """Return `examples` with one trait removed from each. `traits` has one entry for each example."""
    return with_items(examples, "traits", items(examples, "traits"), ~matching(examples, "traits", traits))


def not_done(examples: pa.Table, events: tuple[str, ...], where: np.ndarray) -> pa.Table:
    """Return `examples` without the traits of having done these `events`, in the rows that are marked in `where`."""
    gone = among(examples, "traits", tuple(f"did={name}" for name in events))
    return with_items(
        examples, "traits", items(examples, "traits"), ~(gone & where[parent_indices(examples, "traits")])
    )
