"""Raw examples with something taken away, and all that is counted from it changed to match."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.event_mapping import EventMapping
from intentcast.models.inputs.raw import column, parent_indices
from intentcast.schemas import STEP_NAMES

DAY = 86_400
_UNKNOWN = "(unknown)"


def items(examples: pa.Table, name: str) -> pa.Array:
    """All the lists in a column, end to end."""
    return pc.list_flatten(examples[name]).combine_chunks()


def ages(examples: pa.Table) -> np.ndarray:
    return np.asarray(items(examples, "step_ages"))


def matching(examples: pa.Table, name: str, texts: np.ndarray) -> np.ndarray:
    """Which items of a column's lists equal their own example's text."""
    own = pa.array(texts, pa.string()).take(parent_indices(examples, name))
    return np.asarray(pc.equal(items(examples, name), own).fill_null(False))


def among(examples: pa.Table, name: str, texts: tuple[str, ...]) -> np.ndarray:
    return np.asarray(pc.is_in(items(examples, name), pa.array(texts, pa.string())))


def with_columns(examples: pa.Table, **columns: pa.Array | np.ndarray | float) -> pa.Table:
    for name, values in columns.items():
        array = values if isinstance(values, pa.Array) else pa.array(np.zeros(len(examples)) + values)
        examples = examples.set_column(examples.column_names.index(name), name, array)
    return examples


def with_items(examples: pa.Table, name: str, values: pa.Array, kept: np.ndarray | None = None) -> pa.Table:
    example_index = parent_indices(examples, name)
    if kept is not None:
        values, example_index = values.filter(kept), example_index[kept]
    ends = np.searchsorted(example_index, np.arange(len(examples) + 1)).astype(np.int32)
    return with_columns(examples, **{name: pa.ListArray.from_arrays(ends, values)})


def unrecognised(examples: pa.Table, name: str, texts: np.ndarray, prefix: str | np.ndarray = "") -> pa.Table:
    """Each example's text becomes one that the model has never seen, wherever it stands in this column."""
    unknown = pa.array(np.full(len(examples), "", object) + prefix + _UNKNOWN, pa.string())
    found = matching(examples, name, prefix + texts)
    return with_items(
        examples, name, pc.if_else(found, unknown.take(parent_indices(examples, name)), items(examples, name))
    )


def without_trait(examples: pa.Table, traits: np.ndarray) -> pa.Table:
    return with_items(examples, "traits", items(examples, "traits"), ~matching(examples, "traits", traits))


def without_steps(examples: pa.Table, gone: np.ndarray, mapping: EventMapping) -> pa.Table:
    """An example that would be left with no step keeps its newest, as an unknown event."""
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
