"""Declares every table: its columns, its inputs and its settings. docs/tables.md describes the public ones.

Incremental builds, `forget`, retention and the catalog are all driven by these declarations.
"""

from functools import partial

import pyarrow as pa

from intentcast.config.site import Site
from intentcast.schemas import CHURN_DAYS, CUSTOMER_HORIZON_DAYS, EVENT_FIELDS, FEATURES, TEXTS, TIME, Target, texts
from intentcast.storage.declaration import Dataset, Input, Origin, Table

SESSION_DAYS_BEFORE, SESSION_DAYS_AFTER = 2, 1
"""Whether an event starts a session is decided by the two days before it, and a session ends by the next day."""

_EVENT_NAMES = ("logs.format", "events", "outcome")
_SESSION_RULES = (*_EVENT_NAMES, "logs.timezone", "sessions.gap_minutes")

# From users' files

SOURCE_COLUMNS = pa.schema({"file": pa.string(), "line": pa.int64(), "file_key": pa.string()})

EVENTS = Table(name="events", columns=pa.schema([*EVENT_FIELDS, *SOURCE_COLUMNS]), origin=Origin.LOGS)
REJECTED = Table(
    name="rejected", columns=pa.schema([*texts("reason", "source", "raw").items(), *SOURCE_COLUMNS]), origin=Origin.LOGS
)
WAITING = Table(
    name="_waiting",
    columns=pa.schema([*EVENTS.columns, ("crawler", pa.bool_()), ("reason", pa.string())]),
    origin=Origin.LOGS,
)
"""Rows that were read before their day was requested. They are stored because their file may be gone by then."""

ATTRIBUTES = Table(name="_attributes", columns=pa.schema(texts("user_id", "name", "value")))
"""For an undated customer table: each attribute value, under the day at whose end it takes effect. Null unsets it."""
DATED_ATTRIBUTES = Table(
    name="_dated_attributes",
    columns=pa.schema({"user_id": pa.string(), "valid_from": TIME, "attributes": pa.map_(pa.string(), pa.string())}),
)
"""For a customer table with dates: the models' attributes in its latest delivery, all under the day `UNDATED`."""

# Derived from the events

DAY_COUNTS = Dataset(
    name="day counts",
    inputs=lambda site: [Input(EVENTS), Input(REJECTED)],
    settings=(*_EVENT_NAMES, "outcomes", "logs.timezone"),
)
"""The `days` of the manifest."""

LOGINS = Table(
    name="logins",
    columns=pa.schema(texts("visitor_id", "user_id") | {"time": TIME}),
    origin=Origin.EVENTS,
    inputs=lambda site: [Input(EVENTS)],
)
ORDER_EVENTS = Table(
    name="_order_events",
    columns=EVENTS.columns,
    origin=Origin.EVENTS,
    inputs=lambda site: [Input(EVENTS)],
    settings=(*_EVENT_NAMES, "outcomes"),
)
"""The events that mention a purchase or a refund of any outcome, so that deduplication need not read the rest."""


def _orders(name: str, further_columns: dict[str, pa.DataType]) -> Table:
    columns = texts("order_id", "visitor_id", "user_id") | {"time": TIME, "value": pa.float64()}
    return Table(
        name=name,
        columns=pa.schema(columns | texts("currency", "purchase_id") | further_columns),
        origin=Origin.EVENTS,
        inputs=lambda site: [Input(ORDER_EVENTS, None, None)],
        settings=(*_SESSION_RULES, "revenue"),
        per_outcome=True,
    )


PURCHASES = _orders("purchases", {"logged_at": TIME} | texts("page", "given_session"))
REFUNDS = _orders("refunds", {})

POPULARITY = Table(
    name="_popularity",
    columns=pa.schema({"name": pa.string(), "orders": pa.int64()}),
    origin=Origin.FEATURES,
    inputs=lambda site: [Input(ORDER_EVENTS), Input(PURCHASES)],
    settings=_EVENT_NAMES,
)
"""The number of each day's orders that had each of its commonest products and categories."""

SESSIONS = Table(
    name="sessions",
    columns=pa.schema(
        texts("session_id", "visitor_id")
        | {"started_at": TIME, "ended_at": TIME}
        | {"event_count": pa.int64(), "page_views": pa.int64(), "purchased": pa.bool_()}
        | texts("given_session")
    ),
    version=2,
    origin=Origin.EVENTS,
    inputs=lambda site: [Input(table, SESSION_DAYS_BEFORE, SESSION_DAYS_AFTER) for table in (EVENTS, PURCHASES)],
    settings=_SESSION_RULES,
)

# For training

EXAMPLE_COLUMNS = pa.schema(
    [
        *texts("person_id", "session_id").items(),
        *{"cut": TIME, "page_view": pa.int32(), "active": pa.bool_()}.items(),
        *{"label": pa.bool_(), "label_known_on": pa.date32(), "weight": pa.float64()}.items(),
        *{"days_to_label": pa.int32(), "revenue": pa.float64()}.items(),
        *FEATURES,
    ]
)


def _example_inputs(target: Target, site: Site) -> list[Input]:
    before = site.features.lookback_days - 1
    after = {Target.SESSION: SESSION_DAYS_AFTER, Target.CHURN: CHURN_DAYS, Target.CUSTOMER: CUSTOMER_HORIZON_DAYS}
    horizon = after.get(target, site.features.horizon_days)
    common = [Input(table, None, horizon) for table in (PURCHASES, REFUNDS, LOGINS)] + [Input(POPULARITY, None, 0)]
    if target is Target.SESSION:
        events = Input(EVENTS, max(before, SESSION_DAYS_BEFORE), horizon)
        return [*common, events, Input(SESSIONS), Input(ATTRIBUTES, None, horizon)]
    return [*common, Input(EVENTS, before, horizon if target is Target.CHURN else 0), Input(ATTRIBUTES, None, 0)]


EXAMPLES = {
    target: Table(
        name=f"{target}_examples",
        columns=EXAMPLE_COLUMNS,
        origin=Origin.FEATURES,
        inputs=partial(_example_inputs, target),
        settings=(*_SESSION_RULES, "features", "revenue", "customers.attributes"),
        code="intentcast.features",
        per_outcome=True,
    )
    for target in Target
}

# Published each night

SESSION_SCORES = Table(
    name="session_scores",
    columns=pa.schema(
        texts("session_id", "visitor_id")
        | {"intent": pa.float64(), "purchased": pa.bool_(), "model_version": pa.int32()}
    ),
    origin=Origin.NIGHT,
    per_outcome=True,
)
VISITOR_SCORES = Table(
    name="visitor_scores",
    columns=pa.schema(
        texts("visitor_id", "person_id")
        | {"probability": pa.float64(), "percentile": pa.float64()}
        | {"model_version": pa.int32(), "model": pa.string(), "level": pa.float64(), "expected_revenue": pa.float64()}
        | {"churn_probability": pa.float64(), "churn_model_version": pa.int32(), "churn_level": pa.float64()}
    ),
    origin=Origin.NIGHT,
    per_outcome=True,
)
CUSTOMER_SCORES = Table(
    name="customer_scores",
    columns=pa.schema(
        texts("person_id", "user_id")
        | dict.fromkeys(("probability", "expected_revenue", "past_revenue"), pa.float64())
        | {"orders": pa.int32(), "days_since_order": pa.int32(), "model_version": pa.int32(), "model": pa.string()}
    ),
    origin=Origin.NIGHT,
)
SEGMENTS = Table(
    name="segments",
    columns=pa.schema(
        texts("segment", "visitor_id", "person_id", "arm")
        | {"probability": pa.float64(), "reasons": TEXTS}
        | texts("model", "outcome", "split")
        | {"expected_revenue": pa.float64(), "score": pa.float64()}
    ),
    origin=Origin.NIGHT,
)

# For lift and exports

ENTRIES = Table(
    name="_entries",
    columns=pa.schema(texts("outcome", "segment", "person_id", "arm") | {"owners": TEXTS}),
    inputs=lambda site: [Input(SEGMENTS, None, 0), Input(LOGINS, None, 0)],
)
"""Each person on the night that they first entered a segment."""


def _lift_inputs(site: Site) -> list[Input]:
    # An order is attributed to its buyer's earliest entry, which may be on an earlier night.
    window = site.monitor.lift_days
    return [
        Input(ENTRIES, window, 0),
        Input(PURCHASES, 0, window),
        Input(REFUNDS, 0, window),
        Input(LOGINS, None, window),
    ]


LIFT_TOTALS = Dataset(
    name="lift totals", inputs=_lift_inputs, settings=("outcome", "monitor.lift_days"), per_outcome=True
)
"""The purchase totals of the people who entered a segment on each night."""

EXPORTED = Table(
    name="_exported",
    columns=pa.schema(
        texts("destination", "segment", "visitor_id", "person_id", "user_id", "key", "line", "removal")
        | {"removed": pa.bool_(), "score": pa.float64()}
    ),
    # A list that a platform still has must stay, or the people on it could never be removed.
    expires=False,
)
"""The rows of the audience files, with their people's ids. A list is in descending order of `score`, if it has one."""

CONSENT = Table(
    name="_consent", columns=pa.schema(texts("visitor_id", "user_id") | {"time": TIME, "consent": pa.bool_()})
)
"""The consent answers that are retained from days that `keep_days` has dropped."""

RUNS = Table(
    name="runs",
    columns=pa.schema(
        texts("run_id", "command", "state", "message")
        | {"started_at": TIME, "ended_at": TIME, "rows_read": pa.int64(), "rows_accepted": pa.int64()}
        | {"rows_rejected": pa.map_(pa.string(), pa.int64())}
        | {"model_versions": pa.map_(pa.string(), pa.int32())}
        | {"seconds": pa.map_(pa.string(), pa.float64()), "warnings": TEXTS, "settings": pa.string()}
    ),
)

TABLES: tuple[Table, ...] = (*(one for one in list(globals().values()) if isinstance(one, Table)), *EXAMPLES.values())
"""Every table declared above. They are collected automatically, so that none can be omitted."""


def declaration_of(name: str) -> Table | None:
    """Return the table with this name, which may end in the name of an additional outcome, or None."""
    for table in TABLES:
        if name == table.name:
            return table
        if table.per_outcome and name.startswith(f"{table.name}_"):
            return table.of_outcome(name.removeprefix(f"{table.name}_"))
    return None
