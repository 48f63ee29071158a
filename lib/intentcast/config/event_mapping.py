"""What a site's event names mean."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class EventMapping:
    """Which of a site's events and pages are its page views, its carts and its outcome."""

    page_views: tuple[str, ...]
    carts: tuple[str, ...]
    outcome_events: tuple[str, ...]
    outcome_pages: tuple[str, ...] = ()
    outcome_categories: tuple[str, ...] = ()
    """The categories in lower case. If there are any, only events about one of them count."""
    with_orders: bool = True
    # A model stays valid when these change, so they play no part in comparing two mappings.
    screen_views: tuple[str, ...] = field(default=(), compare=False)
    """An app's page views, where the format has another name for them."""
    pings: tuple[str, ...] = field(default=(), compare=False)
    """Events that only say that a page is still open. They extend a session, but are not in an example's sequence."""
    refunds: tuple[str, ...] = field(default=(), compare=False)
    """Events that refund or cancel an order."""
    cart_removals: tuple[str, ...] = field(default=(), compare=False)
    """Events that take a product out of the cart."""
    cart_views: tuple[str, ...] = field(default=(), compare=False)
    """Events that list the whole cart, such as the start of the checkout."""
    item_is_product: bool = field(default=True, compare=False)
    """Whether `item` can stand in for a missing `item_name`. It cannot where it may be only the first of a list."""

    @property
    def views(self) -> tuple[str, ...]:
        """The events that view a page or a screen."""
        return self.page_views + self.screen_views
