"""Writes settings as a site.toml with comments. Values go through tomli_w, so names from logs stay text."""

from collections.abc import Mapping
from typing import Any

import tomli_w

_INTRODUCTION = "# Written by `intentcast init`. Relative paths start at this file's folder."

_TABLES = {
    "logs.columns": "Guessed, so check them: names from the header, or positions from 0.\n"
    "Of a list, each row takes the first that has a value.\n"
    "Others: event, page, item, item_name, category, user, session, event_id, order_id,\n"
    "value, price, quantity, currency, agent, device, country, channel, consent.",
    "orders": "Outcomes that the site never saw. They count for labels, suppression and lift.",
    "orders.columns": "Guessed, so check them. Keys: user, visitor, time, order_id, value,\n"
    "status, currency, quantity, refunded, item, item_name, category, price, country.",
    "events": "The site's own names for what the features count.",
    "outcome": "What counts as buying. A signed quote or a sign-up serves as well as an order.",
}
_KEYS = {
    "logs.path": "A file, a folder or a glob, as a path or a URI.",
    "logs.timezone": "The site's: where a day ends, and what a time without a zone means.",
    "logs.date_order": 'With "dmy", 03/04/2025 is 3 April. With "mdy", it is March 4.',
    "orders.line_items": "Each row is one line of an order, and the values of its lines add up.",
    "customers.attributes": "The columns that the models may use. Name only those known before a purchase.",
    "predictions.targets": "There are no visits, so only customers can be scored.",
    "warehouse.path": "Tables, reports and, unless MLFLOW_TRACKING_URI is set, the models.",
    "outcome.events": 'Or the page that only buyers reach: pages = ["/thank-you"].',
    "sessions.gap_minutes": "A longer pause ends a session.",
    "sessions.bots": "Reject bots.",
}


def site_toml(settings: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the text of a site.toml with these tables. Keys set to None are left out."""
    lines = [_INTRODUCTION]
    for name, table in settings.items():
        lines += _table(name, table)
    return "\n".join(lines) + "\n"


def _table(name: str, table: Mapping[str, Any]) -> list[str]:
    lines = ["", *_comment(_TABLES.get(name, "")), f"[{name}]"]
    inner = []
    for key, value in table.items():
        if isinstance(value, Mapping):
            inner += _table(f"{name}.{key}", value)
        elif value is not None:
            lines += [*_comment(_KEYS.get(f"{name}.{key}", "")), f"{key} = {_value(value)}"]
    return lines + inner


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in text.splitlines()]


def _value(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").removesuffix("\n")
