"""The facts about what someone has not done, which explain `churn`. Each counterfactual supplies what is lacking."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from intentcast.models.inputs.raw import column
from intentcast.scoring import edits, order_edits, step_edits
from intentcast.scoring.edits import DAY, with_columns
from intentcast.scoring.facts.base import Facts, ReasonContext, each, when

_FEW_PAGES, _MORE_PAGES, _SECONDS_A_PAGE = 2, 4, 30


def days_away(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: move every event forward by whole days, so that the latest is on the day of the cut."""
    days = column(examples, "seconds_since_event") // DAY
    if len(rows := np.flatnonzero(days >= 1)):
        some = examples.take(rows)
        without = step_edits.moved_forward(some, days[rows] * DAY, context.spec.mapping)
        without = order_edits.moved_back(without, -days[rows] * (column(some, "purchases") > 0))
        texts = "last visited" + when(some, column(some, "seconds_since_event"), context)
        yield Facts(rows, "has not visited lately", texts, without)


def one_day(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: they also viewed a page on the day before."""
    if len(rows := np.flatnonzero(column(examples, "active_days") == 1)):
        some, mapping = examples.take(rows), context.spec.mapping
        without = step_edits.with_earlier_views(some, 1, DAY, mapping)
        is_first = column(some, "earlier_visits") == 0
        without = with_columns(
            without,
            active_days=2,
            active_days_week=column(some, "active_days_week") + (column(without, "seconds_since_first") < 7 * DAY),
            earlier_visits=column(some, "earlier_visits") + 1,
            seconds_between_visits=np.where(is_first, DAY, column(some, "seconds_between_visits")),
        )
        kind = "visited on only one day"
        texts = np.full(len(rows), f"{kind} of the last {context.spec.lookback_days}", object)
        yield Facts(rows, kind, texts, without)


def few_pages(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: their first visit began with four more page views, half a minute apart."""
    views = column(examples, "page_views")
    if len(rows := np.flatnonzero((views > 0) & (views <= _FEW_PAGES))):
        some, seconds = examples.take(rows), _MORE_PAGES * _SECONDS_A_PAGE
        without = step_edits.with_earlier_views(some, _MORE_PAGES, _SECONDS_A_PAGE, context.spec.mapping)
        is_last = column(some, "earlier_visits") == 0
        more = {"seconds_on_site": seconds, "last_visit_seconds": seconds * is_last}
        without = edits.raised(without, more | {"last_visit_events": _MORE_PAGES * is_last})
        texts = np.where(views[rows] == 1, "viewed only one page", "viewed only two pages").astype(object)
        yield Facts(rows, "viewed few pages", texts, without)


def no_order(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: move every order forward, so that the latest is just older than the look-back."""
    days, lookback = column(examples, "days_since_order"), context.spec.lookback_days
    if len(rows := np.flatnonzero(days >= 2 * lookback)):
        some = examples.take(rows)
        texts = each("has not ordered for {:,.0f} days".format, days[rows] // 1)
        yield Facts(rows, "has not ordered lately", texts, order_edits.moved_back(some, lookback - days[rows]))
