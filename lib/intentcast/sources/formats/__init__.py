"""The log formats. Each is one module here and one line in `FORMATS`."""

from intentcast.config.event_mapping import EventMapping
from intentcast.config.site import Site
from intentcast.errors import UserError, listing
from intentcast.sources.format import Format
from intentcast.sources.formats import (
    access_log,
    alb,
    amplitude,
    caddy,
    ga4,
    mixpanel,
    posthog,
    rudderstack,
    segment,
    snowplow,
    table,
    w3c,
    yoochoose,
)
from intentcast.sources.pages import page_name

# `init` takes the first that recognises a file.
FORMATS = {
    "ga4": ga4.FORMAT,
    "snowplow": snowplow.FORMAT,
    "rudderstack": rudderstack.FORMAT,
    "segment": segment.FORMAT,
    "amplitude": amplitude.FORMAT,
    "mixpanel": mixpanel.FORMAT,
    "posthog": posthog.FORMAT,
    "access_log": access_log.FORMAT,
    "cloudfront": w3c.CLOUDFRONT,
    "iis": w3c.IIS,
    "alb": alb.FORMAT,
    "caddy": caddy.FORMAT,
    "yoochoose": yoochoose.FORMAT,
    "table": table.FORMAT,
}


def format_of(site: Site) -> Format:
    """Return the site's log format. Raise if its name is unknown."""
    if site.logs.is_absent:
        return table.FORMAT
    if site.logs.format not in FORMATS:
        raise UserError(f'Unknown format "{site.logs.format}" under [logs]. Choose from: {listing(FORMATS)}.')
    return FORMATS[site.logs.format]


def event_mapping(site: Site, name: str = "") -> EventMapping:
    """Return the event mapping for the outcome `name`, or the main one. Unset names default to the log format's."""
    usual, outcome = format_of(site).mapping, site.outcomes[name] if name else site.outcome
    events, pages = tuple(outcome.events), tuple(map(page_name, outcome.pages))
    if not (events or pages or name):
        events = usual.outcome_events
    elif not (events or pages) and outcome.categories:
        main = event_mapping(site)
        events, pages = main.outcome_events, main.outcome_pages

    def named(own: list[str] | None, default: tuple[str, ...]) -> tuple[str, ...]:
        return default if own is None else tuple(own)

    return EventMapping(
        page_views=named(site.events.page_view, usual.page_views),
        carts=named(site.events.cart, usual.carts),
        screen_views=named(site.events.screen_view, usual.screen_views),
        pings=named(site.events.ping, usual.pings),
        refunds=named(site.events.refund, usual.refunds),
        cart_removals=named(site.events.cart_removal, usual.cart_removals),
        cart_views=named(site.events.cart_view, usual.cart_views),
        item_is_product=usual.item_is_product,
        outcome_events=events,
        outcome_pages=pages,
        outcome_categories=tuple(category.strip().lower() for category in outcome.categories),
        with_orders=outcome.orders,
    )


def event_mappings(site: Site) -> dict[str, EventMapping]:
    """Return the event mapping of every outcome by name. The main outcome's key is the empty string."""
    return {name: event_mapping(site, name) for name in ("", *site.outcomes)}
