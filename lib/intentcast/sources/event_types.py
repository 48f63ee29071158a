"""Which events are page views, carts, purchases and refunds."""

from collections.abc import Iterable

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.sources.pages import is_among_pages

ORDER = "order"
"""The event of a paid order in the orders file."""
ORDER_CANCELLED, ORDER_REFUND = "order_cancelled", "order_refund"
"""The events of that file's cancellations and of its negative amounts."""
ORDER_FILE_EVENTS = (ORDER, ORDER_CANCELLED, ORDER_REFUND)


def _among(column: str, names: tuple[str, ...]) -> Column:
    return F.coalesce(F.col(column).isin(*names), F.lit(False))


def is_page_view(mapping: EventMapping) -> Column:
    """Return whether a row is a page view or a screen view. Offline rows never are."""
    return _among("event", mapping.views) & ~F.col("offline")


def is_cart(mapping: EventMapping) -> Column:
    return _among("event", mapping.carts)


def is_ping(mapping: EventMapping) -> Column:
    return _among("event", mapping.pings)


def is_order() -> Column:
    """Return whether a row is a paid order from the orders file."""
    return F.col("offline") & (F.col("event") == ORDER)


def is_from_orders_file() -> Column:
    """Return whether a row is an order, a cancellation or a refund from the orders file."""
    return F.col("offline") & _among("event", ORDER_FILE_EVENTS)


def is_refund(mapping: EventMapping) -> Column:
    """Return whether a row is a logged refund, or a cancellation or refund from the orders file."""
    return _among("event", mapping.refunds) | (is_from_orders_file() & ~is_order())


def is_purchase(mapping: EventMapping) -> Column:
    """Return whether a row reports a purchase. It may be a duplicate, so counts come from the `purchases` table."""
    # Only page views count: a redirect from the receipt page, or a scroll on it, is not a purchase.
    on_outcome_page = is_page_view(mapping) & is_among_pages(F.col("page"), mapping.outcome_pages)
    on_site = _among("event", mapping.outcome_events) | on_outcome_page
    if mapping.outcome_categories:
        on_site &= in_categories(mapping.outcome_categories)
    return (is_order() & F.lit(mapping.with_orders)) | (on_site & ~is_order())


def in_categories(names: Iterable[str]) -> Column:
    """Return whether an event's item, or any item of its basket, is in one of these categories, ignoring case."""
    wanted = [name.strip().lower() for name in names]
    categories = F.coalesce("basket", F.array("category"))
    return F.coalesce(F.exists(categories, lambda category: F.lower(category).isin(*wanted)), F.lit(False))
