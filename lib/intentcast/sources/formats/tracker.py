"""Reads the export of a product analytics tracker, given a declaration of where its fields are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.columns import Column as Name
from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.agents import unless_a_library
from intentcast.sources.channels import channel_of
from intentcast.sources.cleaning import exact_id_of, user_id_of
from intentcast.sources.consent import consent_of
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.formats.fields import holder_of, leaves, names_inside, parents_of, read_fields
from intentcast.sources.formats.table import USUAL_EVENTS
from intentcast.sources.products import PRODUCT_COLUMNS, own_product, with_products
from intentcast.sources.reading.amounts import with_value
from intentcast.sources.reading.columns import lacking
from intentcast.sources.reading.tables import columns_of
from intentcast.sources.reading.times import with_time
from intentcast.sources.reading.typed import Typed, typed_value
from intentcast.sources.rows import as_rows
from intentcast.spark import first_text

# These trackers leave it to the site to name its properties, so the usual names are tried.
_USUAL_PROPERTIES = {
    "item": ("product_id", "item_id", "sku"),
    "item_name": ("product_name", "item_name"),
    "category": ("category", "product_category"),
    "price": ("price", "unit_price"),
    "quantity": ("quantity",),
    "order_id": ("order_id", "transaction_id"),
    "value": ("revenue", "order_total"),
    "currency": ("currency",),
    "channel": ("utm_medium",),
    "click_id": ("gclid", "gbraid", "wbraid", "msclkid"),
    "products": ("products",),
    # These names mean other things on other events.
    "value_of_an_order": ("total", "value", "amount"),
    "name_of_an_item": ("name",),
    "page_of_a_view": ("url", "path", "screen_name"),
}
_WITHOUT_DEFAULT = (
    *("user", "session", "event_id", "page", "agent", "device", "os", "browser", "country", "consent"),
    *("distinct_id", "identified", "library"),
)
_PRODUCTS = "array<struct<product_id string, sku string, category string, name string, price string, quantity string>>"
_CLIENT_LIBRARY = r"(?i)^(?:posthog-)?(?:web|js|ios|iphone|swift|android|react-native|flutter|unity)"
_DEVICE_PREFIX = r"^\$device:"


@dataclass(frozen=True)
class Tracker:
    """Where a tracker's export has its fields. Its times are in UTC unless they say otherwise."""

    title: str
    fields: Mapping[str, tuple[str, ...]]
    """The columns for each key of [logs.columns], of which the first with a value counts.

    Further keys are `os`, `browser`, `library` (the SDK's name), `distinct_id` (an id that is the device's until a
    login and then the user's) and `identified` (whether it is the user's).
    """
    properties: str
    """The column with an event's own properties, nested or as JSON text."""
    needs: tuple[tuple[str, ...], ...]
    """A file must have one column of each group."""
    marks: tuple[tuple[str, ...], ...]
    """Further groups, which tell the export from a site's own table."""
    events: EventMapping
    """The names that the tracker itself gives to events."""
    id_scope: tuple[str, ...] = ()
    """The keys that two events must share, besides `event_id`, to be the same."""
    anonymous_id: str = _DEVICE_PREFIX
    """A pattern for the values of `distinct_id` that the tracker generates."""


def tracker_format(tracker: Tracker) -> Format:
    """Return the log format that reads a tracker's export."""
    return Format(
        partial(_read, tracker),
        partial(_recognises, tracker),
        _mapping(tracker),
        standard_names=tracker.events,
    )


def _mapping(tracker: Tracker) -> EventMapping:
    own, usual = tracker.events, USUAL_EVENTS
    return EventMapping(
        page_views=own.page_views + usual.page_views,
        carts=own.carts + usual.carts,
        outcome_events=own.outcome_events + usual.outcome_events,
        screen_views=own.screen_views + usual.screen_views,
        pings=own.pings + usual.pings,
        refunds=own.refunds + usual.refunds,
        cart_removals=own.cart_removals + usual.cart_removals,
        cart_views=own.cart_views + usual.cart_views,
    )


def _recognises(tracker: Tracker, file: LogFile) -> bool:
    columns = columns_of(file)
    inside = names_inside(file, [tracker.properties]) if _has_text_properties(tracker, columns) else []
    return not lacking([*columns, *parents_of(columns), *inside], tracker.needs + tracker.marks)


def _has_text_properties(tracker: Tracker, columns: Sequence[Name]) -> bool:
    return not lacking(leaves(columns), [[tracker.properties]])


def _check_columns(tracker: Tracker, file: LogFile) -> None:
    columns, needs = columns_of(file), tracker.needs
    if _has_text_properties(tracker, columns):
        needs = tuple(names for names in needs if not any(holder_of(name, [tracker.properties]) for name in names))
    if columns and (missing := lacking(columns, needs)):
        raise UserError(
            f'No "{missing[0]}" in {file.name}, so it is not an export of {tracker.title}\'s events.\n'
            "Export the raw events with all their fields, or change path or format under [logs]."
        )


def _read(tracker: Tracker, spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    for file in files:
        _check_columns(tracker, file)
    records = _records(tracker, spark, files, logs)
    event, usual = F.col("event"), _mapping(tracker)
    is_view = event.isin(*usual.views)
    is_of_an_order = F.col("order_id").isNotNull() | event.isin(*usual.outcome_events, *usual.refunds)
    records = records.withColumns(
        {
            "value": first_text("value", F.when(is_of_an_order, F.col("value_of_an_order"))),
            "page": first_text("page", F.when(is_view, F.col("page_of_a_view"))),
            "products": F.from_json("products", _PRODUCTS),
            # A server that reports a view passes on the browser's id and agent.
            "from_client": F.coalesce(is_view | F.col("library").rlike(_CLIENT_LIBRARY), F.lit(False)),
        }
    )
    records = _with_ids(with_value(with_time(records, logs, "UTC"), logs), tracker)
    name = first_text("item_name", F.when(F.col("item").isNotNull(), F.col("name_of_an_item")))
    price, quantity = (_text_of_amount(records, key) for key in ("price", "quantity"))
    own = own_product(F.coalesce("item", "item_name"), name, price, quantity)
    records = with_products(records, F.col("products"), own, usual, logs)
    product = F.get("products", 0)
    has_browsers_agent = F.col("from_client") | (F.col("library").isNull() & ~is_of_an_order)
    return as_rows(
        records,
        **{key: F.col(key) for key in ("time", "event", "page", "order_id", "value", "os", "browser", "country")},
        **{key: F.col(key) for key in PRODUCT_COLUMNS},
        visitor_id=F.col("visitor"),
        user_id=F.col("user"),
        given_session=F.col("session"),
        offline=F.col("visitor").isNull(),
        event_id=_event_id(tracker),
        item=first_text("item", product["product_id"], product["sku"]),
        category=first_text("category", product["category"]),
        basket=F.col("products")["category"],
        currency=F.when(F.coalesce("value", "items_value").isNotNull(), F.col("currency")),
        consent=consent_of(F.col("consent")),
        device=F.lower("device"),
        channel=channel_of(F.col("channel"), F.col("page"), click_id=F.col("click_id")),
        agent=F.when(has_browsers_agent, unless_a_library(F.col("agent"))),
    )


def _records(tracker: Tracker, spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    """Return a text column for every key. What [logs.columns] names replaces the tracker's and the usual names."""
    fields: dict[str, Sequence[Name]] = dict(tracker.fields)
    for key, names in _USUAL_PROPERTIES.items():
        fields[key] = [*fields.get(key, ()), *(f"{tracker.properties}.{name}" for name in names)]
    own = logs.columns.choices() if logs.columns else {}
    fields |= own
    if "value" in own:
        del fields["value_of_an_order"]
    # Reading checks the site's own columns, except properties, which only some events have.
    checked = {key for key, names in own.items() if not any(holder_of(name, [tracker.properties]) for name in names)}
    records = read_fields(spark, files, fields, [tracker.properties], optional=set(fields) - checked, sparse=checked)
    absent = [key for key in (*_WITHOUT_DEFAULT, *_USUAL_PROPERTIES) if key not in fields]
    return records.withColumns(dict.fromkeys(absent, F.lit(None).cast("string")))


def _text_of_amount(records: DataFrame, key: str) -> Column:
    """Return an amount as text, also if it is in a column of numbers."""
    return F.coalesce(key, typed_value(records, key, Typed.NUMBER).cast("string"))


def _with_ids(records: DataFrame, tracker: Tracker) -> DataFrame:
    """Fill in `visitor` and `user` from `distinct_id`, which is all that a server or an older app sends."""
    distinct, device = F.col("distinct_id"), exact_id_of(F.col("visitor"))
    identified = F.lower("identified") == "true"
    is_anonymous = F.coalesce(~identified, distinct.rlike(tracker.anonymous_id))
    visitor = F.coalesce(device, F.when(is_anonymous | F.col("from_client"), distinct))
    user = F.coalesce(user_id_of(F.col("user")), F.when(identified | visitor.isNull(), distinct))
    return records.withColumns({"visitor": F.regexp_replace(visitor, _DEVICE_PREFIX, ""), "user": user})


def _event_id(tracker: Tracker) -> Column:
    if not tracker.id_scope:
        return F.col("event_id")
    return F.concat(exact_id_of(F.col("event_id")), F.lit(":"), F.hex(F.xxhash64(*tracker.id_scope)))
