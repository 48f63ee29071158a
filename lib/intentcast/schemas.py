"""The columns of an event and of an example's features, which all layers share."""

from datetime import date, timedelta
from enum import StrEnum

import pyarrow as pa

TIME = pa.timestamp("us", tz="UTC")
TEXTS = pa.list_(pa.string())

UNDATED = date(1970, 1, 1)
"""The partition for rows without a day, such as rejected rows that have no usable time."""

USER_MARK = " "
"""The prefix of a user's owner key. Ids are trimmed, so no device id begins with it."""

WITHOUT_DEVICE = "user:"
"""Followed by the user id, this is the `person_id` of a buyer who has never been seen on a device."""

INTERNAL_CHANNEL = "internal"
"""The channel of navigation within a visit, such as a referral from the site's own domain."""

RECEIPT_DELAY = timedelta(seconds=60)
"""The longest delay between a receipt page view and its purchase event."""

CUT_PAGE_VIEWS = (1, 2, 3, 5, 8, 13, 21)
"""A session gives one training example after each of these numbers of page views."""


CHURN_DAYS = 7
"""Churn is asked of everyone who visited in this many days, and means no visit in as many more."""

CUSTOMER_DAYS, CUSTOMER_HORIZON_DAYS = 365, 28
"""A customer is someone who bought in the first number of days, and is scored for the second."""


class Target(StrEnum):
    """What a model predicts. docs/models.md defines each one.

    The label is the rarer event. For `churn` that is a return, and the published score is its complement.
    """

    VISITOR = "visitor"
    SESSION = "session"
    CHURN = "churn"
    CUSTOMER = "customer"

    @property
    def has_revenue(self) -> bool:
        """Whether its versions also have a model of the amount."""
        return self in (Target.VISITOR, Target.CUSTOMER)

    @property
    def is_essential(self) -> bool:
        """Whether it is scored even without labels, by the unfitted rule. The other targets are then skipped."""
        return self in (Target.VISITOR, Target.SESSION)

    @property
    def follows_the_level(self) -> bool:
        """Whether each night corrects its probabilities by the labels of the last few days."""
        return self in (Target.VISITOR, Target.CHURN)

    @property
    def positives(self) -> str:
        """The words for the people whose label is true."""
        return "returning visitors" if self is Target.CHURN else "buyers"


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

STEP_NAMES = ("step_events", "step_pages", "step_categories", "step_products")
BROWSING_NUMBERS = (
    *("events", "page_views", "carts", "purchases", "pages", "active_days", "devices"),
    *("page_views_week", "carts_week", "page_views_day", "carts_day"),
    *("page_views_in_sequence", "carts_in_sequence", "sequence_seconds"),
    *("earlier_visits", "seconds_between_visits"),
    *("seconds_since_event", "seconds_since_first", "seconds_since_cart", "seconds_since_purchase"),
    *("active_days_week", "seconds_on_site", "last_visit_events", "last_visit_seconds"),
    "history_days",
)
PRODUCT_NUMBERS = ("products", "mean_price", "last_price", "basket_value", "product_share", "category_share")
MEMORY_NUMBERS = (
    *("orders", "order_days", "past_revenue", "order_value", "last_order_value"),
    *("orders_month", "revenue_month", "orders_quarter", "revenue_quarter"),
    *("days_since_order", "days_since_first_order", "days_between_orders", "overdue"),
    *("order_rate", "revenue_rate", "order_rate_logged", "revenue_rate_logged"),
)
NUMBERS = (*BROWSING_NUMBERS, *PRODUCT_NUMBERS, *MEMORY_NUMBERS)
FEATURES = pa.schema(
    dict.fromkeys(STEP_NAMES, TEXTS)
    | {"step_ages": pa.list_(pa.float64()), "traits": TEXTS, "attributes": TEXTS, "basket_products": TEXTS}
    | dict.fromkeys(("clock", *NUMBERS), pa.float64())
)
"""The columns of an example that a model sees."""
