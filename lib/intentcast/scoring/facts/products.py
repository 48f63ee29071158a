"""The facts that name products: what is in the basket, and what someone looked at.

No built-in model reads a product's name. So these counterfactuals remove the events themselves, with their prices.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from intentcast.config.event_mapping import EventMapping
from intentcast.features.kernel.products import LATEST_NAMES
from intentcast.models.inputs.raw import Words, column, list_lengths, parent_indices
from intentcast.models.inputs.sequences import Steps
from intentcast.scoring import edits, phrases, step_edits
from intentcast.scoring.facts.base import Facts, ReasonContext, Standing, each, when


def has_basket(examples: pa.Table, mapping: EventMapping) -> np.ndarray:
    """Return whether each example has a basket whose products or value are known."""
    is_known = (list_lengths(examples, "basket_products") > 0) | (column(examples, "basket_value") > 0)
    return is_known & phrases.is_a_cart(mapping.carts)


def basket(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: since their last purchase they have not filled, changed or opened the cart."""
    mapping = context.spec.mapping
    if len(rows := np.flatnonzero(has_basket(examples, mapping))):
        some, names = examples.take(rows), (*mapping.carts, *mapping.cart_removals, *mapping.cart_views)
        without = step_edits.without_carts(some, names, mapping, column(some, "seconds_since_purchase"))
        sizes, values = list_lengths(some, "basket_products"), column(some, "basket_value")
        latest = np.append(np.asarray(edits.items(some, "basket_products")), "")[np.where(sizes, sizes.cumsum(), 0) - 1]
        more = each(lambda size: phrases.more_products(size - 1, at_least=size == LATEST_NAMES), sizes)
        held = np.where(sizes > 0, latest + more, "products")
        texts = "has " + held + " in the basket" + each(phrases.worth, values)
        yield Facts(rows, "has products in the basket", texts, without, Standing.BASKET)


def names_a_look(examples: pa.Table, mapping: EventMapping) -> np.ndarray:
    """Return whether each example has a step that looks at a product and names it."""
    named = _looks(examples, mapping) & _is_named(examples, "step_products")
    return np.bincount(parent_indices(examples, "step_ages"), named) > 0


def products_seen(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: they did not look at that product or, if there were several, at any product."""
    mapping = context.spec.mapping
    rows, names, distinct = _favourites(examples, "step_products", mapping)
    if len(rows):
        some, looked = examples.take(rows), _looks(examples.take(rows), mapping)
        own = looked & edits.matching(some, "step_products", names)
        gone = np.where((distinct > 1)[parent_indices(some, "step_ages")], looked, own)
        others = np.where(distinct > 1, ", and at other products", "").astype(object)
        texts = "looked at " + names + when(some, edits.newest(some, own), context) + others
        yield Facts(rows, "looked at products", texts, _unseen(some, gone, mapping), Standing.NAMED)


def category_seen(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: they looked at nothing in that category."""
    mapping = context.spec.mapping
    rows, names, _ = _favourites(examples, "step_categories", mapping)
    if len(rows):
        some, kinds = examples.take(rows), each(phrases.category, names)
        gone = _looks(some, mapping) & edits.matching(some, "step_categories", names)
        # One reason that names what they looked at is enough to put first.
        standing = np.where(names_a_look(some, mapping), Standing.VAGUE, Standing.NAMED)
        texts = kinds + when(some, edits.newest(some, gone), context)
        yield Facts(rows, kinds, texts, _unseen(some, gone, mapping), standing)


def _is_named(examples: pa.Table, name: str) -> np.ndarray:
    return ~edits.among(examples, name, ("", *phrases.NOT_KNOWN))


def _looks(examples: pa.Table, mapping: EventMapping) -> np.ndarray:
    """Return whether each step looks at a product. A page view does if it has a product or a category."""
    is_about_one = _is_named(examples, "step_products") | _is_named(examples, "step_categories")
    is_view = edits.among(examples, "step_events", mapping.views)
    return Words.of(examples, "step_events").mapped(phrases.is_a_look, bool) | (is_view & is_about_one)


def _favourites(examples: pa.Table, name: str, mapping: EventMapping) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows that have named looks, the name that each looked at most, and how many distinct names it has.

    The latest wins a tie.
    """
    words, places = Words.of(examples, name), np.flatnonzero(_looks(examples, mapping) & _is_named(examples, name))
    seen = pd.DataFrame({"row": parent_indices(examples, name)[places], "code": words.codes[places], "place": places})
    counted = seen.groupby(["row", "code"], as_index=False).place.agg(["size", "max"])
    by_row = counted.sort_values(["row", "size", "max"]).groupby("row").code.agg(["last", "size"])
    return by_row.index.to_numpy(), np.array(words.distinct, object)[by_row["last"]], by_row["size"].to_numpy()


def _unseen(examples: pa.Table, looks: np.ndarray, mapping: EventMapping) -> pa.Table:
    """Return `examples` without these looks, and without the view of the page that each was on."""
    steps = Steps.of(examples)
    is_view = edits.among(examples, "step_events", mapping.views)
    view = np.maximum.accumulate(np.where(is_view, np.arange(len(is_view)), -1))
    is_its_page = (view >= steps.starts[steps.example_index]) & (steps.pages.codes[view] == steps.pages.codes)
    gone = looks.copy()
    gone[view[looks & is_its_page]] = True

    is_a_look = steps.events.mapped(phrases.is_a_look, bool)
    has_none_left = np.bincount(steps.example_index, is_a_look & ~gone) == 0
    names = tuple(filter(phrases.is_a_look, steps.events.distinct))
    had_some = np.bincount(steps.example_index, is_a_look) > 0
    return step_edits.without_steps(edits.not_done(examples, names, had_some & has_none_left), gone, mapping)
