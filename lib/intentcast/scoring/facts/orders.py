"""The facts about past orders, from the long memory: how many, how much, how often and how lately."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from intentcast.models.inputs.raw import column
from intentcast.schemas import Target
from intentcast.scoring import order_edits, phrases, step_edits
from intentcast.scoring.edits import DAY, with_columns
from intentcast.scoring.facts.base import Facts, ReasonContext, each, when
from intentcast.sources.event_types import ORDER

_QUARTER = 91


def bought(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: they have never bought."""
    orders = np.fmax(column(examples, "orders"), column(examples, "purchases"))
    if len(rows := np.flatnonzero(orders > 0)):
        some, did = examples.take(rows), phrases.outcome(context.outcome)
        age = np.fmin(column(some, "seconds_since_purchase"), column(some, "days_since_order") * DAY)
        times = each(lambda count: f" {count:,.0f} times, most recently" if count > 1 else "", orders[rows])
        without = order_edits.without_orders(_without_purchases(some, context))
        yield Facts(rows, f"{did} before", did + times + when(some, age, context), without)


def count(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: their last order was their only one."""
    if len(rows := np.flatnonzero(column(examples, "orders") > 1)):
        some = examples.take(rows)
        without = step_edits.with_latest_only(some, _order_events(context), context.spec.mapping)
        without = with_columns(without, purchases=column(some, "purchases").clip(max=1))
        texts = each("has placed {:,.0f} orders".format, column(some, "orders"))
        yield Facts(rows, "has ordered several times", texts, order_edits.with_last_order_only(without))


def spend(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: each order was worth half as much."""
    if len(rows := np.flatnonzero(column(examples, "past_revenue") > 0)):
        some = examples.take(rows)
        texts = "has spent " + each(phrases.money, column(some, "past_revenue"))
        yield Facts(rows, "their past spend", texts, order_edits.with_values_scaled(some, 0.5))


def rhythm(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: the same orders, ending on the same day, were twice as far apart."""
    if len(rows := np.flatnonzero(column(examples, "order_days") >= 3)):
        some = examples.take(rows)
        texts = each(phrases.rhythm, column(some, "days_between_orders").round())
        yield Facts(rows, "orders regularly", texts, order_edits.spread_out(some, 2))


def recency(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: every order was placed 91 days earlier."""
    if len(rows := np.flatnonzero(column(examples, "days_since_order") < _QUARTER)):
        some = examples.take(rows)
        texts = "ordered" + when(some, column(some, "days_since_order") * DAY, context)
        yield Facts(
            rows, "ordered recently", texts, order_edits.moved_back(_without_purchases(some, context), _QUARTER)
        )


def _order_events(context: ReasonContext) -> tuple[str, ...]:
    return *context.spec.mapping.outcome_events, ORDER


def _without_purchases(examples: pa.Table, context: ReasonContext) -> pa.Table:
    """Return `examples` without the purchases of the look-back. A customer who did nothing else is left no events."""
    without = step_edits.without_events(examples, _order_events(context), context.spec.mapping)
    without = with_columns(without, purchases=0, seconds_since_purchase=np.nan)
    return (
        step_edits.idle_if_empty(without, context.spec.lookback_days) if context.target is Target.CUSTOMER else without
    )
