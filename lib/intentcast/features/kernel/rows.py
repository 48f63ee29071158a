"""The kernel's input: the kinds of row, the order of events, and the daily limit on them."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.event_mapping import EventMapping
from intentcast.schemas import TEXTS, texts

MOST_EVENTS_A_DAY = 2000
"""The limit for one device. It bounds the work and the memory when bots are let through."""

CONTEXT = ("device", "os", "browser", "country", "channel")
LONGEST_NAME = 200


class Kind(IntEnum):
    """What a row is. Each kind fills in the columns named here, besides `bucket`, `history`, `micros` and `day`."""

    EVENT = 0
    """`EVENT_COLUMNS`. A row with a null `event` is no step, and only marks a purchase."""
    SESSION = 1
    """A session of `visitor_id` and `given_session`, which ends at `until`. Its id is `name`."""
    PERSON = 2
    """The history is the person `name` until `until`, with this `user_id` and the owners in `texts`.

    If `name` is null, the history is one device's, which belongs to some person's history during that time instead.
    A history without such a row is one device, which is a person by itself.
    """
    ATTRIBUTES = 3
    """The customer attributes in `texts` are valid from this time on."""
    OUTCOME = 4
    """A purchase that counts for labels, which may have been made on a device that was linked later.

    Its `name` is its id and `amount` its value. It is a refund, with a negative amount, unless `is_purchase`.
    """
    ORDER = 5
    """A purchase or a refund that features may count, however old. It also has its buyer's ids."""
    LOGIN = 6
    """The person logged in, which shows a visit even on a device that was not known to be theirs."""


EVENT_COLUMNS = pa.schema(
    {"micros": pa.int64()}
    | texts("tie_break", "event", "page", "category")
    | {"day": pa.int32()}
    | texts("visitor_id", "given_session")
    | {"offline": pa.bool_()}
    | texts(*CONTEXT)
    | {"is_purchase": pa.bool_(), "hidden": pa.bool_()}
    | texts("product", "currency")
    | {"price": pa.float64(), "amount": pa.float64()}
)
"""`micros` and `day` count from 1970. A `hidden` event helps to place cuts, but no feature sees it. `price` is
one product's, and `amount` is what all of the event's products are worth. Both are in `currency`.

Events are sorted by these columns in turn, so those that share a timestamp get the same order every time.
"""

ROW = pa.schema(
    [
        *{"bucket": pa.int64(), "history": pa.int64(), "kind": pa.int8()}.items(),
        *EVENT_COLUMNS,
        *({"until": pa.int64()} | texts("name", "user_id") | {"texts": TEXTS}).items(),
    ]
)
"""A history is the rows of one person over a span of time. `history` and `bucket` are independent hashes of it."""


def with_flags(rows: pa.RecordBatch, mapping: EventMapping) -> pa.RecordBatch:
    """Return rows of `ROW` with a flag such as `is_view` for each kind of event, and with long names cut short."""
    rows = rows.select(ROW.names).cast(ROW)
    flags = {"is_view": mapping.views, "is_cart": mapping.carts, "is_ping": mapping.pings}
    for flag, names in (flags | {"is_removal": mapping.cart_removals, "is_cart_view": mapping.cart_views}).items():
        is_named = pc.is_in(rows["event"], pa.array(names, pa.string()))
        rows = rows.append_column(flag, pc.and_not(is_named, rows["offline"]) if flag == "is_view" else is_named)
    for name in ("event", "page", "category", "product", *CONTEXT):
        if (pc.max(pc.binary_length(rows[name])).as_py() or 0) > LONGEST_NAME:
            short = pc.utf8_slice_codeunits(rows[name], 0, LONGEST_NAME)
            rows = rows.set_column(ROW.get_field_index(name), name, short)
    return rows


def order_within_limit(events: pa.Table) -> np.ndarray:
    """Return the positions of the events in sorted order, up to `MOST_EVENTS_A_DAY` for each device's day.

    Pings and purchases have limits of their own, so that neither crowds out the other events.
    """
    keys = [(name, "ascending", "at_start") for name in ("history", *EVENT_COLUMNS.names)]
    order = pc.sort_indices(events, keys).to_numpy().astype(np.int64)
    groups = [_codes(events["history"])[order]]
    if np.bincount(groups[0]).max(initial=0) <= MOST_EVENTS_A_DAY:
        return order

    groups += [_codes(events[name])[order] for name in ("visitor_id", "day", "is_purchase", "is_ping")]
    by_group = np.lexsort(groups)
    # A row is over the limit if the row that many places before it is in the same group.
    later, earlier = by_group[MOST_EVENTS_A_DAY:], by_group[:-MOST_EVENTS_A_DAY]
    kept = np.ones(len(events), bool)
    kept[later] = np.any([codes[later] != codes[earlier] for codes in groups], axis=0)
    return order[kept]


def _codes(values: pa.ChunkedArray) -> np.ndarray:
    return values.combine_chunks().dictionary_encode(null_encoding="encode").indices.to_numpy()
