"""The facts about an example that can be given as reasons, each with a counterfactual example that lacks it."""

from collections.abc import Iterator

import pyarrow as pa

from intentcast.schemas import Target
from intentcast.scoring.facts import absence, browsing, orders, products, traits
from intentcast.scoring.facts.base import Facts, ReasonContext

__all__ = ["ReasonContext", "facts_of"]

_ON_THE_SITE = (
    *(products.basket, products.products_seen, products.category_seen, products.page_views),
    *(browsing.events, browsing.carts, browsing.pages, browsing.minutes, browsing.visits),
)
_WHO = (traits.context_traits, traits.attributes)
_FINDERS = {
    Target.VISITOR: (*_ON_THE_SITE, orders.bought, browsing.recency, *_WHO),
    Target.SESSION: (*_ON_THE_SITE, orders.bought, *_WHO),
    Target.CHURN: (absence.days_away, absence.one_day, absence.few_pages, absence.no_order, orders.bought, *_WHO),
    Target.CUSTOMER: (orders.count, orders.spend, orders.rhythm, orders.recency, *_ON_THE_SITE, *_WHO),
}


def facts_of(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Yield all facts about `examples` that could be reasons for the context's target, one type at a time."""
    for find in _FINDERS[context.target]:
        yield from find(examples, context)
