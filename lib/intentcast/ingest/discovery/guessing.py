"""Infers the role of each column of a table: from its name if there is a header, and otherwise from its values."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

from intentcast.config.columns import Column
from intentcast.config.event_mapping import EventMapping
from intentcast.sources.cleaning import names_nobody
from intentcast.sources.files import LogFile
from intentcast.sources.formats.fields import leaves, unpacked
from intentcast.sources.formats.table import USUAL_EVENTS
from intentcast.sources.reading.columns import loose
from intentcast.sources.reading.tables import columns_of, first_records

Sample = Mapping[Column, Sequence[str | None]]

# The likeliest name comes first.
USUAL_NAMES = {
    "visitor": "visitor_id visitor anonymous_id user_pseudo_id client_id cookie_id device_id full_visitor_id "
    "distinct_id cookie vid",
    "user": "user_id user customer_id customer account_id member_id uid",
    "session": "session_id session user_session visit_id sid",
    "time": "time event_time timestamp event_timestamp datetime ts occurred_at ordered_at order_time "
    "created_at order_date invoice_date date_created event_date date",
    "event": "event event_name event_type action behavior_type behavior behaviour activity type",
    "page": "page page_url page_path page_location current_url url path uri",
    "item": "item item_id product_id product sku product_sku product_skus stock_code",
    "item_name": "item_name product_name product_title",
    "category": "category category_id item_category product_category category_code",
    "event_id": "insert_id event_uuid event_id message_id hit_id",
    "order_id": "order_id transaction_id order_number order_no",
    "value": "value revenue order_value order_total total amount price",
    "price": "unit_price item_price product_price price",
    "quantity": "quantity qty item_quantity product_quantity",
    "currency": "currency currency_code",
    "agent": "user_agent agent http_user_agent ua",
    "device": "device device_type device_category",
    "country": "country country_code",
    "channel": "channel medium utm_medium",
    "valid_from": "valid_from effective_from",
}
_LOG_KEYS = [key for key in USUAL_NAMES if key != "valid_from"]
_ACTIONS = "product_action ecommerce_action event_action"
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AP]M|Z)?$")
# As in `$device_id`, `hashed_url` and `session_id_hash`.
_DECORATION = re.compile(r"^\$|^hashed|hash$")
_EPOCH = re.compile(r"1\d{9}(\d{3}){0,3}(\.\d+)?$")
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{4}|.*\d:\d\d:\d\d")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}")


def sample_of(file: LogFile) -> Sample:
    """Return the values of each column in the file's first records, and of the fields in any JSON text."""
    columns = columns_of(file)
    sample = first_records(file, columns)
    for column in leaves(columns):
        sample.update(unpacked(column, sample[column]).items())
    return sample


def guess_log_columns(sample: Sample) -> dict[str, Any]:
    """Return a guess at [logs.columns]. It lacks `visitor` or `time` if no column looks like one."""
    sample = {column: values for column, values in sample.items() if not mostly(TIME_OF_DAY, values)}
    found = by_name(sample, {key: USUAL_NAMES[key] for key in _LOG_KEYS})
    for key, column in by_values(sample).items():
        if key not in found and column not in found.values():
            found[key] = column
    if has_no_header(sample):
        found |= _ids_by_order(sample, [column for column in sample if column not in found.values()])

    # In some logs this column numbers the event types. Used as an id, it would make nearly every row a duplicate.
    event_ids = _values(sample, found["event_id"]) if "event_id" in found else []
    if len(set(event_ids)) < 0.8 * len(event_ids):
        del found["event_id"]

    ids = [key for key in ("visitor", "user", "session") if key in found]
    # Using the user id as the visitor loses everyone who is not logged in, whereas a session id keeps them.
    needed = {"visitor": 0.5, "user": 0.99 if "session" in found else 0.5, "session": 0.5}
    mostly_there = [key for key in ids if _share_with_id(sample[found[key]], key) >= needed[key]]
    if ids:
        found["visitor"] = found[(mostly_there or ids)[0]]
    if found.get("user") == found.get("visitor"):
        found.pop("user", None)
    if "price" not in found:
        found.pop("quantity", None)
    # Sessions are split by inactivity, unless the log's session id is its only visitor id.
    if found.get("session") != found.get("visitor"):
        found.pop("session", None)
    columns: dict[str, Any] = {key: found[key] for key in _LOG_KEYS if key in found}
    return columns | ({"event": pair} if (pair := _two_event_columns(sample)) else {})


def _two_event_columns(sample: Sample) -> list[Column]:
    """Return a column that names only some events, such as purchases, and another that names the rest as views."""
    named = (by_name(sample, {"event": name}).get("event") for name in f"{_ACTIONS} {USUAL_NAMES['event']}".split())
    columns = [column for column in dict.fromkeys(named) if column is not None]
    views = set(map(loose, (*USUAL_EVENTS.views, "page")))
    for specific, general in permutations(columns, 2):
        pairs = list(zip(sample[specific], sample[general], strict=True))
        names_views = any(not action and loose(kind or "") in views for action, kind in pairs)
        if names_views and any(action for action, _ in pairs) and all(kind for _, kind in pairs):
            return [specific, general]
    return []


def with_actions(mapping: EventMapping, sample: Sample, specific: Column, general: Column) -> EventMapping:
    """Add the events of the `specific` column that the `general` one always calls views, and "add" as a cart."""
    kinds: dict[str, set[str]] = {}
    for action, kind in zip(sample.get(specific, ()), sample.get(general, ()), strict=False):
        kinds.setdefault(action or "", set()).add(loose(kind or ""))
    known = set(map(loose, ("", "add", *mapping.carts, *mapping.outcome_events, *mapping.refunds)))
    views = ("page", *mapping.page_views)
    viewed = [action for action in kinds if kinds[action] <= set(map(loose, views)) and loose(action) not in known]
    return replace(mapping, page_views=(*views, *viewed), carts=(*mapping.carts, "add"))


def guess_customer_columns(sample: Sample) -> dict[str, Column]:
    """Return a guess at [customers.columns]."""
    return by_name(sample, {key: USUAL_NAMES[key] for key in ("user", "valid_from")})


def has_events(sample: Sample) -> bool:
    """Return whether any column's values look like event names."""
    return "event" in by_values(sample)


def guess_event_mapping(events: Iterable[str], usual: EventMapping) -> EventMapping:
    """Return the mapping of those `events` that match one of the `usual` names, ignoring case and separators."""
    seen = list(events)

    def among(names: Iterable[str]) -> tuple[str, ...]:
        spellings = set(map(loose, names))
        return tuple(event for event in seen if loose(event) in spellings)

    return EventMapping(
        among(usual.page_views),
        among(usual.carts),
        among(usual.outcome_events),
        screen_views=among(usual.screen_views),
        pings=among(usual.pings),
        refunds=among(usual.refunds),
        cart_removals=among(usual.cart_removals),
        cart_views=among(usual.cart_views),
    )


def proven_date_order(times: Iterable[str | None]) -> str | None:
    """Return "dmy" or "mdy" if a date such as 14/03/2025 proves it and no other date contradicts it, or else None."""
    dates = [date for time in times if (date := _DAY_AND_MONTH.match(time or ""))]
    orders = {order for date in dates for order, day in (("dmy", 1), ("mdy", 2)) if int(date[day]) > 12}
    return orders.pop() if len(orders) == 1 else None


def mostly(pattern: re.Pattern[str], values: Sequence[str | None]) -> bool:
    """Return whether most of the values that are not empty start with `pattern`."""
    present = [value for value in values if value]
    return 2 * sum(bool(pattern.match(value)) for value in present) > len(present)


def has_no_header(sample: Sample) -> bool:
    return len(sample) > 1 and all(isinstance(column, int) for column in sample)


def _values(sample: Sample, column: Column) -> list[str]:
    return [value for value in sample[column] if value]


def _share_with_id(values: Sequence[str | None], key: str) -> float:
    # "0" is a placeholder as a user id, but can be a real visitor or session id.
    named = [value for value in values if value and not (names_nobody(value) and (key == "user" or value != "0"))]
    return len(named) / len(values) if values else 1


def by_name(sample: Sample, names: Mapping[str, str]) -> dict[str, Column]:
    """Return, for each key, the first column that has one of its space-separated `names`, preferring non-empty ones."""
    plain = [c for c in sample if isinstance(c, str) and not any(v[0] in "{[" for v in _values(sample, c)[:1])]
    # A nested field is matched by the last one or two parts of its name: `context.page.url`, `user.id`.
    ends = [{loose("".join(c.split(".")[-parts:])): c for c in reversed(plain)} for parts in (1, 2)]
    known = ends[0] | ends[1] | {loose(column): column for column in plain}
    known = {_DECORATION.sub("", name): column for name, column in known.items()} | known
    found: dict[str, Column] = {}
    for key, choices in names.items():
        matches = [known[name] for name in map(loose, choices.split()) if name in known]
        if matches:
            found[key] = next((column for column in matches if _values(sample, column)), matches[0])
    return found


def by_values(sample: Sample) -> dict[str, Column]:
    """Return the columns whose values look like times, events, pages and agents."""

    def where(test: Callable[[str], object], share: float = 0.8) -> list[Column]:
        values = {column: _values(sample, column) for column in sample}
        return [column for column in sample if sum(map(bool, map(test, values[column]))) > share * len(values[column])]

    def first_digits(column: Column) -> int:
        return len({value[:4] for value in _values(sample, column)})

    usual = USUAL_EVENTS
    events = set(map(loose, usual.views + usual.carts + usual.outcome_events))
    candidates = {
        # Ids can have ten digits too, but epoch times have fewer distinct prefixes.
        "time": where(_DATE.match) + sorted(where(_EPOCH.match), key=first_digits),
        "event": where(lambda value: loose(value) in events, share=0.2),
        "page": where(lambda value: value.startswith(("/", "http"))),
        "agent": where(lambda value: value.startswith("Mozilla/"), share=0.5),
    }
    return {key: columns[0] for key, columns in candidates.items() if columns}


def _ids_by_order(sample: Sample, columns: list[Column]) -> dict[str, Column]:
    """Guess ids by position: first the visitor, then item and category if nearly every item has one category."""
    found = {"visitor": columns[0]} if columns else {}
    if len(columns) >= 3:
        items, categories = sample[columns[1]], sample[columns[2]]
        pairs = len(set(zip(items, categories, strict=True)))
        if 1 < len(set(categories)) < len(set(items)) and pairs <= 1.01 * len(set(items)) < len(items):
            found |= {"item": columns[1], "category": columns[2]}
    return found
