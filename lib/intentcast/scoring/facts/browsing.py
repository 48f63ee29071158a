"""The facts about visits: events, pages, time on the site and recency."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from intentcast.models.inputs.raw import column, parent_indices
from intentcast.models.inputs.sequences import Steps
from intentcast.scoring import edits, order_edits, phrases, step_edits
from intentcast.scoring.edits import DAY, with_columns
from intentcast.scoring.facts.base import Facts, ReasonContext, Standing, each, newest_traits, when
from intentcast.scoring.facts.products import has_basket, names_a_look
from intentcast.sources.event_types import ORDER

# Only this many of an example's latest events and pages are tried as reasons.
_EVENTS, _PAGES = 8, 5
_CAPPED_DWELL_SECONDS = 5


def events(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: no event of that name happened."""
    mapping = context.spec.mapping
    outcomes = () if mapping.outcome_categories else (*mapping.outcome_events, *[ORDER] * mapping.with_orders)
    skipped = (*mapping.views, *mapping.carts, *outcomes, *phrases.AUTOMATIC_EVENTS)
    rows, names = newest_traits(examples, "did", _EVENTS, skipped)
    is_told_by_name = each(phrases.is_a_look, names).astype(bool) & names_a_look(examples, mapping)[rows]
    rows, names = rows[~is_told_by_name], names[~is_told_by_name]
    if len(rows):
        some, kinds = examples.take(rows), each(phrases.event, names)
        steps = edits.matching(some, "step_events", names)
        without = step_edits.without_steps(edits.without_trait(some, "did=" + names), steps, mapping)
        # Where no addition was logged, all that is known of a basket comes from the events that list it.
        without = step_edits.without_basket(without, np.isin(names, mapping.cart_views) & (column(some, "carts") == 0))
        yield Facts(rows, kinds, kinds + when(some, edits.newest(some, steps), context), without)


def carts(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: nothing was added to the cart. It is tried where the basket's content is not known."""
    mapping = context.spec.mapping
    if len(rows := np.flatnonzero((column(examples, "carts") > 0) & ~has_basket(examples, mapping))):
        some, kind = examples.take(rows), phrases.cart(mapping.carts)
        without = step_edits.without_carts(some, mapping.carts, mapping)
        yield Facts(rows, kind, kind + when(some, column(some, "seconds_since_cart"), context), without)


def pages(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: the page is one that the model has never seen."""
    rows, names = newest_traits(examples, "saw", _PAGES)
    if len(rows):
        some, kinds = examples.take(rows), each(phrases.page, names)
        age = edits.newest(some, edits.matching(some, "step_pages", names))
        without = edits.unrecognised(edits.unrecognised(some, "step_pages", names), "traits", names, "saw=")
        yield Facts(rows, kinds, kinds + when(some, age, context), without)


def minutes(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: cap each dwell time at 5 seconds."""
    longest = context.spec.gap.total_seconds()
    steps = Steps.of(examples)
    spent = np.bincount(steps.example_index, steps.gaps * (steps.gaps <= longest)) // 60
    if len(rows := np.flatnonzero((spent >= 2) & (column(examples, "page_views") > 0))):
        some = examples.take(rows)
        steps = Steps.of(some)
        each_saved = (steps.gaps <= longest) * (steps.gaps - _CAPPED_DWELL_SECONDS).clip(0)
        saved = np.cumsum(each_saved)
        later = saved[np.arange(len(saved)) + steps.steps_back] - saved
        less = dict.fromkeys(("sequence_seconds", "seconds_since_first", "seconds_on_site"), later[steps.starts])
        less["last_visit_seconds"] = np.bincount(steps.example_index, each_saved * edits.in_last_visit(some))
        without = edits.lowered(edits.with_items(some, "step_ages", pa.array(steps.ages - later)), less)
        texts = each("spent over {:,.0f} minutes on the site".format, spent[rows])
        yield Facts(rows, "took their time", texts, without, Standing.VAGUE)


def visits(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: they came only once."""
    # The features count an order that was placed away from the site as a visit.
    offline = np.bincount(parent_indices(examples, "step_ages"), edits.among(examples, "step_events", (ORDER,)))
    count = column(examples, "earlier_visits") + 1 - offline
    if len(rows := np.flatnonzero((count > 1) & (column(examples, "page_views") > 0))):
        some = examples.take(rows)
        first = np.minimum(column(some, "seconds_since_first"), column(some, "seconds_since_event") + 600)
        without = with_columns(
            some,
            **{"earlier_visits": 0, "active_days": 1, "devices": 1, "seconds_between_visits": np.nan},
            seconds_since_first=first,
            active_days_week=column(some, "active_days_week").clip(max=1),
            seconds_on_site=column(some, "last_visit_seconds"),
        )
        yield Facts(rows, "came back", each("visited {:,.0f} times".format, count[rows]), without)


def recency(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: move every event back by half of the look-back, and with them any orders of those days."""
    shift, since = context.spec.lookback_days * DAY / 2, column(examples, "seconds_since_event")
    ordered_offline = edits.newest(examples, edits.among(examples, "step_events", (ORDER,))) <= since
    if len(rows := np.flatnonzero((since < shift) & ~ordered_offline)):
        some = examples.take(rows)
        without = order_edits.moved_back(
            step_edits.moved_back(some, shift), (column(some, "purchases") > 0) * shift / DAY
        )
        yield Facts(rows, "visited recently", "visited" + when(some, since[rows], context), without)
