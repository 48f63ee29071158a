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
from intentcast.scoring.edits import with_columns
from intentcast.scoring.facts.base import Facts, ReasonContext, Standing, each, when

_SEVERAL = 3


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
    """Return whether each example has a step that looks at a product, and names it or its category."""
    named = _looks(examples, mapping) & _is_about_a_product(examples)
    return np.bincount(parent_indices(examples, "step_ages"), named) > 0


def products_seen(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: they did not look at that product or, if there were several, at any product."""
    mapping = context.spec.mapping
    rows, names, distinct, age = _favourites(examples, "step_products", mapping)
    if len(rows):
        some, looked = examples.take(rows), _looks(examples.take(rows), mapping)
        own = looked & edits.matching(some, "step_products", names)
        gone = np.where((distinct > 1)[parent_indices(some, "step_ages")], looked, own)
        others = np.where(distinct > 1, ", and at other products", "").astype(object)
        texts = each(phrases.product, names) + when(some, age, context) + others
        yield Facts(rows, "looked at products", texts, _unseen(some, gone, mapping), Standing.PRODUCT)


def category_seen(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: they looked at nothing in that category."""
    mapping = context.spec.mapping
    rows, names, _, age = _favourites(examples, "step_categories", mapping)
    if len(rows):
        some, kinds = examples.take(rows), each(phrases.category, names)
        gone = _looks(some, mapping) & edits.matching(some, "step_categories", names)
        texts = kinds + when(some, age, context)
        yield Facts(rows, kinds, texts, _unseen(some, gone, mapping), Standing.CATEGORY)


def page_views(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: keep only the latest page view and, if the fact names a product or category, look at none."""
    mapping, views = context.spec.mapping, column(examples, "page_views")
    names, ages = np.full(len(examples), "", object), np.zeros(len(examples))
    for name, phrase in {"step_categories": phrases.category, "step_products": phrases.product}.items():
        rows, found, _, age = _favourites(examples, name, mapping)
        names[rows], ages[rows] = each(phrase, found), age

    if len(rows := np.flatnonzero((views >= _SEVERAL) & (names == ""))):
        texts = each("viewed {:,.0f} pages".format, views[rows])
        yield Facts(rows, "viewed several pages", texts, _with_one_view(examples.take(rows), mapping), Standing.VAGUE)
    if len(rows := np.flatnonzero((views >= _SEVERAL) & (names != ""))):
        some = examples.take(rows)
        texts = names[rows] + when(some, ages[rows], context) + each(", among {:,.0f} pages".format, views[rows])
        without = _with_one_view(_unseen(some, _looks(some, mapping), mapping), mapping)
        yield Facts(rows, "looked at products", texts, without, Standing.BROWSING)


def _with_one_view(examples: pa.Table, mapping: EventMapping) -> pa.Table:
    counts = ("page_views", "page_views_week", "page_views_day", "pages")
    edited = step_edits.with_latest_only(examples, mapping.views, mapping)
    return with_columns(edited, **{name: column(examples, name).clip(0, 1) for name in counts})


def _is_named(examples: pa.Table, name: str) -> np.ndarray:
    return ~edits.among(examples, name, ("", *phrases.NOT_KNOWN))


def _is_about_a_product(examples: pa.Table) -> np.ndarray:
    return _is_named(examples, "step_products") | _is_named(examples, "step_categories")


def _looks(examples: pa.Table, mapping: EventMapping) -> np.ndarray:
    """Return whether each step looks at a product. A page view does if it has a product or a category."""
    is_view = edits.among(examples, "step_events", mapping.views)
    return Words.of(examples, "step_events").mapped(phrases.is_a_look, bool) | (is_view & _is_about_a_product(examples))


def _favourites(examples: pa.Table, name: str, mapping: EventMapping) -> tuple[np.ndarray, ...]:
    """Return the rows with named looks, and each one's favourite name, number of names, and age of its last look at it.

    The favourite is the name that was looked at most. The latest wins a tie.
    """
    words, places = Words.of(examples, name), np.flatnonzero(_looks(examples, mapping) & _is_named(examples, name))
    seen = pd.DataFrame({"row": parent_indices(examples, name)[places], "code": words.codes[places], "place": places})
    counted = seen.groupby(["row", "code"], as_index=False).place.agg(["size", "max"])
    by_row = counted.sort_values(["row", "size", "max"]).groupby("row")["max"].agg(["last", "size"])
    last = by_row["last"].to_numpy()
    names = np.array(words.distinct, object)[words.codes[last]]
    return by_row.index.to_numpy(), names, by_row["size"].to_numpy(), edits.ages(examples)[last]


def _unseen(examples: pa.Table, looks: np.ndarray, mapping: EventMapping) -> pa.Table:
    """Return `examples` without these looks, and without the view of the page that each was on."""
    steps = Steps.of(examples)
    is_view = edits.among(examples, "step_events", mapping.views)
    places, gone = np.arange(len(is_view)), looks.copy()
    before = np.maximum.accumulate(np.where(is_view, places, 0))
    after = np.minimum.accumulate(np.where(is_view, places, places[-1])[::-1])[::-1]

    def is_its_page(view: np.ndarray) -> np.ndarray:
        same = [values[view] == values for values in (steps.example_index, steps.pages.codes)]
        return looks & is_view[view] & same[0] & same[1]

    # A tracker may give a page's events one timestamp, and its view is then as likely to come after the look.
    is_tied = is_its_page(after) & (steps.ages[after] == steps.ages)
    gone[after[is_tied]] = gone[before[is_its_page(before) & ~is_tied]] = True

    is_a_look = steps.events.mapped(phrases.is_a_look, bool)
    has_none_left = np.bincount(steps.example_index, is_a_look & ~gone) == 0
    names = tuple(filter(phrases.is_a_look, steps.events.distinct))
    had_some = np.bincount(steps.example_index, is_a_look) > 0
    return step_edits.without_steps(edits.not_done(examples, names, had_some & has_none_left), gone, mapping)
