"""The purchases that a person's features count: those in the warehouse, and any in events that it has yet to read."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.feature_spec import FeatureSpec
from intentcast.sources.event_types import ORDER
from intentcast.sources.pages import pages_pattern
from intentcast.storage.tables import ORDER_EVENTS
from intentcast.storage.warehouse import Warehouse


def marks_of(purchases: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that `purchases.activity` makes of these rows of `purchases`, with their `value`."""
    event = pd.Series(ORDER, purchases.index, purchases["page"].dtype).where(purchases["logged_at"].isna())
    marks = purchases[["visitor_id", "user_id", "given_session", "page", "value", "purchase_id"]]
    return marks.assign(time=purchases["logged_at"].fillna(purchases["time"]), event=event)


def new_marks(warehouse: Warehouse, events: pd.DataFrame, spec: FeatureSpec, ids: dict[str, pd.Series]) -> pd.DataFrame:
    """Return a mark for each purchase in events that the warehouse does not have.

    It counts once for each order id. Without an id, a device's purchase events within one session gap count once.
    """
    bought = events[_says_bought(events, spec)].sort_values("time")
    if len(bought):
        known = warehouse.lookup(ORDER_EVENTS, **ids)
        keys = [[rows["visitor_id"].fillna(rows["user_id"]), rows["time"]] for rows in (bought, known)]
        is_stored = pd.MultiIndex.from_arrays(keys[0]).isin(pd.MultiIndex.from_arrays(keys[1]))
        repeats_id = bought["order_id"].isin(known["order_id"].dropna()) | bought.duplicated("order_id")
        is_reload = (bought.groupby("visitor_id")["time"].diff() <= spec.gap).fillna(False)
        bought = bought[~is_stored & ~repeats_id.where(bought["order_id"].notna(), is_reload).astype(bool)]
    # Only an order that the site did not log becomes an event of its own.
    event = bought["event"].where(_is_order(bought))
    return bought[["visitor_id", "user_id", "given_session", "page", "time", "value", "currency"]].assign(event=event)


def _is_order(events: pd.DataFrame) -> pd.Series:
    return events["offline"] & (events["event"] == ORDER)


def _says_bought(events: pd.DataFrame, spec: FeatureSpec) -> pd.Series:
    """This is `event_types.is_purchase` in pandas, without the events that give money back."""
    mapping, says = spec.mapping, events["event"].isin(spec.mapping.outcome_events)
    if mapping.outcome_pages:
        on_page = pc.match_substring_regex(pa.array(events["page"]), pages_pattern(mapping.outcome_pages))
        says |= events["event"].isin(mapping.views) & on_page.fill_null(False).to_numpy(zero_copy_only=False)
    if mapping.outcome_categories:
        categories = pd.concat([events["category"][events["basket"].isna()], events["basket"].explode()])
        says &= events.index.isin(categories.index[categories.str.lower().isin(mapping.outcome_categories)])
    return says.mask(_is_order(events), mapping.with_orders) & (events["value"] >= 0).fillna(True)
