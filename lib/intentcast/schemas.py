"""The columns of an event and of an example's features, which all layers share."""

from datetime import date, timedelta
from enum import StrEnum

import pyarrow as pa

TIME = pa.timestamp("us", tz="UTC")
TEXTS = pa.list_(pa.string())

UNDATED = date(1970, 1, 1)
"""The partition for rows without a day, such as rejected rows that have no usable time."""

INTERNAL_CHANNEL = "internal"
"""The channel of navigation within a visit, such as a referral from the site's own domain."""

RECEIPT_DELAY = timedelta(seconds=60)
"""The longest delay between a receipt page view and its purchase event."""

CUT_PAGE_VIEWS = (1, 2, 3, 5, 8, 13, 21)
"""A session gives one training example after each of these numbers of page views."""


class Target(StrEnum):
    """What a model predicts: a purchase within the horizon (`visitor`), or later in the session (`session`)."""

    VISITOR = "visitor"
    SESSION = "session"


def texts(*names: str) -> dict[str, pa.DataType]:
    """Return these columns, each of the type string."""
    return dict.fromkeys(names, pa.string())


EVENT_FIELDS = pa.schema(
    {"visitor_id": pa.string(), "time": TIME}
    | texts("event", "page", "item", "category", "user_id", "given_session", "event_id", "order_id")
    | {"value": pa.float64(), "consent": pa.bool_(), "offline": pa.bool_()}
    | texts("device", "os", "browser", "country", "channel", "tie_break")
    | {"basket": TEXTS, "currency": pa.string(), "value_usd": pa.float64(), "refunded": pa.float64()}
    | {"item_name": pa.string(), "price": pa.float64(), "items_value": pa.float64()}
)

STEP_NAMES = ("step_events", "step_pages", "step_categories")
NUMBERS = (
    *("events", "page_views", "carts", "purchases", "pages", "active_days", "devices"),
    *("page_views_week", "carts_week", "page_views_day", "carts_day"),
    *("page_views_in_sequence", "carts_in_sequence", "sequence_seconds"),
    *("earlier_visits", "seconds_between_visits"),
    *("seconds_since_event", "seconds_since_first", "seconds_since_cart", "seconds_since_purchase"),
    "history_days",
)
FEATURES = pa.schema(
    dict.fromkeys(STEP_NAMES, TEXTS)
    | {"step_ages": pa.list_(pa.float64()), "traits": TEXTS, "attributes": TEXTS, "clock": pa.float64()}
    | dict.fromkeys(NUMBERS, pa.float64())
)
"""The columns of an example that a model sees."""
