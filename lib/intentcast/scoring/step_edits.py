"""Builds counterfactual examples whose events differ: steps are removed, added or moved, and the counts adjusted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.event_mapping import EventMapping
from intentcast.models.inputs.raw import Words, column, list_lengths, parent_indices
from intentcast.schemas import BROWSING_NUMBERS, STEP_NAMES
from intentcast.scoring.edits import (
    DAY,
    UNKNOWN,
    ages,
    among,
    in_last_visit,
    items,
    lowered,
    newest,
    not_done,
    raised,
    with_columns,
    with_items,
)

_WINDOWS = {"day": DAY, "week": 7 * DAY}
_SINCE = tuple(name for name in BROWSING_NUMBERS if name.startswith("seconds_since"))


def without_steps(examples: pa.Table, gone: np.ndarray, mapping: EventMapping) -> pa.Table:
    """Return `examples` without the steps marked in `gone`, and with their counts lowered to match.

    An example that would have no step left keeps its newest, as an unknown event.
    """
    example_index = parent_indices(examples, "step_ages")
    counts = _counts(examples, gone, mapping)
    counts["last_visit_events"] = np.bincount(example_index, gone & in_last_visit(examples))
    edited = _without_products(lowered(examples, counts), gone)

    is_newest = np.diff(example_index, append=-1) != 0
    stand_in = is_newest & (np.bincount(example_index, ~gone) == 0)[example_index]
    lists = {name: items(examples, name) for name in (*STEP_NAMES, "step_ages")}
    if stand_in.any():
        for name, blank in {"step_events": UNKNOWN, "step_categories": "", "step_products": ""}.items():
            lists[name] = pc.if_else(stand_in, blank, lists[name])
    for name, values in lists.items():
        edited = with_items(edited, name, values, ~gone | stand_in)
    return edited


def without_events(examples: pa.Table, names: tuple[str, ...], mapping: EventMapping) -> pa.Table:
    """Return `examples` without the steps and traits of the events with these names."""
    everywhere = np.full(len(examples), True)
    return without_steps(not_done(examples, names, everywhere), among(examples, "step_events", names), mapping)


def with_latest_only(examples: pa.Table, names: tuple[str, ...], mapping: EventMapping) -> pa.Table:
    """Return `examples` with only the latest of their steps whose events have these names."""
    steps = among(examples, "step_events", names)
    is_earlier = ages(examples) > newest(examples, steps)[parent_indices(examples, "step_ages")]
    return without_steps(examples, steps & is_earlier, mapping)


def without_basket(examples: pa.Table, where: np.ndarray) -> pa.Table:
    """Return `examples` with an empty basket in the rows that are marked in `where`."""
    kept = ~where[parent_indices(examples, "basket_products")]
    examples = with_items(examples, "basket_products", items(examples, "basket_products"), kept)
    return with_columns(examples, basket_value=column(examples, "basket_value") * ~where)


def without_carts(
    examples: pa.Table, events: tuple[str, ...], mapping: EventMapping, within: np.ndarray | float = np.nan
) -> pa.Table:
    """Return `examples` with no basket, and without these `events` of the last `within` seconds. NaN means all."""
    within = np.zeros(len(examples)) + within
    is_all, is_older = np.isnan(within), ages(examples) >= within[parent_indices(examples, "step_ages")]
    edited = without_steps(
        not_done(examples, events, is_all), among(examples, "step_events", events) & ~is_older, mapping
    )
    counts = {name: column(edited, name) * ~is_all for name in ("carts", "carts_week", "carts_day")}
    # An earlier cart that is no longer among the steps is at least `within` seconds old.
    since = newest(edited, among(edited, "step_events", mapping.carts))
    since = np.where(counts["carts"] > 0, np.where(np.isnan(since), within, since), np.nan)
    return without_basket(with_columns(edited, **counts, seconds_since_cart=since), np.full(len(examples), True))


def idle_if_empty(examples: pa.Table, lookback_days: int) -> pa.Table:
    """Give the examples that have no events left the numbers and the one empty step that the kernel would."""
    is_idle = column(examples, "events") == 0
    never = (*_SINCE, "seconds_between_visits", "sequence_seconds")
    numbers = {
        name: np.where(is_idle, np.nan if name in never else 0, column(examples, name))
        for name in BROWSING_NUMBERS
        if name != "history_days"
    }
    is_padding = is_idle[parent_indices(examples, "step_ages")]
    for name, empty in (dict.fromkeys(STEP_NAMES, "") | {"step_ages": float(lookback_days * DAY)}).items():
        examples = with_items(examples, name, pc.if_else(is_padding, empty, items(examples, name)))
    return with_columns(examples, **numbers)


def moved_back(examples: pa.Table, seconds: float) -> pa.Table:
    """Return `examples` with every event this much older."""
    emptied = [
        f"{kind}_{name}" for kind in ("page_views", "carts") for name, span in _WINDOWS.items() if span <= seconds
    ]
    emptied += ["active_days_week"] * (seconds >= _WINDOWS["week"])
    return with_columns(_shifted(examples, np.full(len(examples), seconds)), **dict.fromkeys(emptied, 0.0))


def moved_forward(examples: pa.Table, seconds: np.ndarray, mapping: EventMapping) -> pa.Table:
    """Return `examples` with each one's events newer by its `seconds`. Steps that enter a window are counted in it."""
    moved, every = _shifted(examples, -seconds), np.full(len(ages(examples)), True)
    before, after = _counts(examples, every, mapping), _counts(moved, every, mapping)
    moved = raised(moved, {name: after[name] - before[name] for name in after})
    is_within = column(moved, "seconds_since_first") < _WINDOWS["week"]
    days = np.where(is_within, column(moved, "active_days"), column(moved, "active_days_week").clip(1))
    return with_columns(moved, active_days_week=days)


def with_earlier_views(examples: pa.Table, count: int, seconds: float, mapping: EventMapping) -> pa.Table:
    """Return `examples` with `count` more views of their first step's page, `seconds` apart, before that step."""
    lengths = list_lengths(examples, "step_ages")
    starts = np.cumsum(lengths) - lengths
    repeats = np.ones(lengths.sum(), int)
    repeats[starts] += count
    source, ends = np.repeat(np.arange(len(repeats)), repeats), np.append(0, np.cumsum(lengths + count))
    steps_before = (np.repeat(ends[:-1], lengths + count) + count - np.arange(len(source))).clip(0)

    lists = {name: items(examples, name).take(source) for name in STEP_NAMES}
    for name, text in {"step_events": mapping.views[0], "step_categories": "", "step_products": ""}.items():
        lists[name] = pc.if_else(steps_before > 0, text, lists[name])
    lists["step_ages"] = pa.array(ages(examples)[source] + seconds * steps_before)
    offsets = ends.astype(np.int32)
    edited = with_columns(examples, **{name: pa.ListArray.from_arrays(offsets, one) for name, one in lists.items()})
    longer = dict.fromkeys(("sequence_seconds", "seconds_since_first"), count * seconds)
    return raised(edited, {**_counts(edited, steps_before > 0, mapping), **longer})


def _shifted(examples: pa.Table, seconds: np.ndarray) -> pa.Table:
    older = pa.array(ages(examples) + seconds[parent_indices(examples, "step_ages")])
    return raised(with_items(examples, "step_ages", older), dict.fromkeys(_SINCE, seconds))


def _counts(examples: pa.Table, steps: np.ndarray, mapping: EventMapping) -> dict[str, np.ndarray]:
    """Return what the marked `steps` add to each count of events, page views and carts."""
    example_index, age, counted = parent_indices(examples, "step_ages"), ages(examples), {"events": steps}
    for name, events in (("page_views", mapping.views), ("carts", mapping.carts)):
        own = steps & among(examples, "step_events", events)
        counted |= {name: own, f"{name}_in_sequence": own}
        counted |= {f"{name}_{window}": own & (age < span) for window, span in _WINDOWS.items()}
    return {name: np.bincount(example_index, own) for name, own in counted.items()}


def _without_products(examples: pa.Table, gone: np.ndarray) -> pa.Table:
    """Steps hold no prices or shares, so those change only when no product, or no category, is left."""
    lost, _ = _distinct_lost_and_left(examples, "step_products", gone)
    products = (column(examples, "products") - lost).clip(0)
    emptied = dict.fromkeys(("mean_price", "last_price", "product_share"), (lost > 0) & (products == 0))
    lost, left = _distinct_lost_and_left(examples, "step_categories", gone)
    emptied["category_share"] = (lost > 0) & (left == 0)
    return with_columns(
        examples, products=products, **{name: column(examples, name) * ~one for name, one in emptied.items()}
    )


def _distinct_lost_and_left(examples: pa.Table, name: str, gone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how many of each example's distinct names occur only in the steps that are `gone`, and how many do not."""
    words, example_index = Words.of(examples, name), parent_indices(examples, name)
    is_named, size = words.mapped(bool, bool), max(1, len(words.distinct))
    every, left = (
        np.bincount(np.unique(example_index[steps] * size + words.codes[steps]) // size, minlength=len(examples))
        for steps in (is_named, is_named & ~gone)
    )
    return every - left, left
