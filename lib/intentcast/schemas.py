"""The columns of every table, and the words that all layers share. docs/tables.md describes them."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import pyarrow as pa

TIME = pa.timestamp("us", tz="UTC")
TEXTS = pa.list_(pa.string())

UNDATED = date(1970, 1, 1)
"""The day of rejected rows that have no usable time."""

INTERNAL_CHANNEL = "internal"
"""The channel of a step within a visit, such as a referral from the site's own domain."""


class Target(StrEnum):
    VISITOR = "visitor"
    SESSION = "session"


@dataclass(frozen=True)
class Table:
    """`columns` are those in the files. `day` is in the folder's name."""

    name: str
    columns: pa.Schema


def _texts(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.string())


EVENT_FIELDS = pa.schema(
    {"visitor_id": pa.string(), "time": TIME}
    | _texts("event", "page", "item", "category", "user_id", "given_session", "event_id", "order_id")
    | {"value": pa.float64(), "consent": pa.bool_(), "offline": pa.bool_()}
    | _texts("device", "os", "browser", "country", "channel", "tie_break")
    | {"basket": TEXTS, "currency": pa.string(), "value_usd": pa.float64(), "refunded": pa.float64()}
)
ORIGIN = pa.schema({"file": pa.string(), "line": pa.int64(), "file_key": pa.string()})

EVENTS = Table("events", pa.schema([*EVENT_FIELDS, *ORIGIN]))
REJECTED = Table("rejected", pa.schema([*_texts("reason", "source", "raw").items(), *ORIGIN]))
WAITING = Table("_waiting", pa.schema([*EVENT_FIELDS, *ORIGIN, ("crawler", pa.bool_()), ("reason", pa.string())]))
"""Rows that were read before their day was wanted. Their file may be gone by the time it is."""
LOGINS = Table("logins", pa.schema(_texts("visitor_id", "user_id") | {"time": TIME}))
SESSIONS = Table(
    "sessions",
    pa.schema(
        _texts("session_id", "visitor_id")
        | {"started_at": TIME, "ended_at": TIME}
        | {"event_count": pa.int64(), "page_views": pa.int64(), "purchased": pa.bool_()}
    ),
)

_ORDER = _texts("order_id", "visitor_id", "user_id") | {"time": TIME, "value": pa.float64()}
_ORDER |= _texts("currency", "purchase_id")
PURCHASES = Table("purchases", pa.schema(_ORDER | {"logged_at": TIME} | _texts("page", "given_session")))
REFUNDS = Table("refunds", pa.schema(_ORDER))
ORDER_EVENTS = Table("_order_events", EVENTS.columns)
"""The events that mention a purchase or a refund, of any outcome, so that finding repeats need not read the rest."""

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
"""All that a model sees of an example."""

_EXAMPLE = pa.schema(
    [
        *_texts("person_id", "session_id").items(),
        *{"cut": TIME, "page_view": pa.int32(), "active": pa.bool_()}.items(),
        *{"label": pa.bool_(), "label_known_on": pa.date32(), "weight": pa.float64()}.items(),
        *FEATURES,
    ]
)
EXAMPLES = {target: Table(f"{target}_examples", _EXAMPLE) for target in Target}

SESSION_SCORES = Table(
    "session_scores",
    pa.schema(
        _texts("session_id", "visitor_id")
        | {"intent": pa.float64(), "purchased": pa.bool_(), "model_version": pa.int32()}
    ),
)
VISITOR_SCORES = Table(
    "visitor_scores",
    pa.schema(
        _texts("visitor_id", "person_id")
        | {"probability": pa.float64(), "percentile": pa.float64()}
        | {"model_version": pa.int32(), "model": pa.string()}
    ),
)
BY_OUTCOME = (*EXAMPLES.values(), SESSION_SCORES, VISITOR_SCORES)
"""Each further outcome has its own of these, with its name after theirs."""

SEGMENTS = Table(
    "segments",
    pa.schema(
        _texts("segment", "visitor_id", "person_id", "arm")
        | {"probability": pa.float64(), "reasons": TEXTS}
        | _texts("model", "outcome", "split")
    ),
)

ENTRIES = Table("_entries", pa.schema(_texts("outcome", "segment", "person_id", "arm") | {"owners": TEXTS}))
"""Each person on the night that they first entered a segment. Derived from `segments`, to spare reading it all."""

EXPORTED = Table(
    "_exported",
    pa.schema(
        _texts("destination", "segment", "visitor_id", "person_id", "user_id", "key", "line", "removal")
        | {"removed": pa.bool_(), "score": pa.float64()}
    ),
)
"""The rows of the audience files, with whose they are. A list is in descending order of any `score`."""
RUNS = Table(
    "runs",
    pa.schema(
        _texts("run_id", "command", "state", "message")
        | {"started_at": TIME, "ended_at": TIME, "rows_read": pa.int64(), "rows_accepted": pa.int64()}
        | {"rows_rejected": pa.map_(pa.string(), pa.int64())}
        | {"model_versions": pa.map_(pa.string(), pa.int32())}
        | {"seconds": pa.map_(pa.string(), pa.float64()), "warnings": TEXTS, "settings": pa.string()}
    ),
)
