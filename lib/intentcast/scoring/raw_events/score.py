"""Builds the kernel's rows from the caller's events and the warehouse, and scores each person at one instant."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from intentcast.config.site import Site
from intentcast.features.kernel.clock import FOREVER, MICROS_A_DAY, micros_of, on_the_clock
from intentcast.features.kernel.columns import Columns
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.person_cuts import cuts_at
from intentcast.features.kernel.rows import ROW, Kind
from intentcast.features.kernel.stream import ROWS_A_CHUNK, run_kernel
from intentcast.features.popularity import shop_state
from intentcast.models.bundle import Model
from intentcast.run import feature_spec
from intentcast.schemas import FEATURES, USER_MARK, Target
from intentcast.scoring.level import corrected
from intentcast.scoring.raw_events.people import attributes_at, linked_users, logins_until, were_people
from intentcast.scoring.raw_events.purchases import marks_of, new_marks
from intentcast.sources.event_types import ORDER_FILE_EVENTS
from intentcast.storage.tables import PURCHASES, REFUNDS
from intentcast.storage.warehouse import Warehouse

_SCORES = pa.schema({"key": pa.int64(), "probability": pa.float64()})


def score_at(
    site: Site, warehouse: Warehouse, outcome: str, model: Model, level: float, events: pd.DataFrame, at: pd.Timestamp
) -> pd.DataFrame:
    """Return each `visitor_id` of the checked events, with its person's `probability`, or NaN if inactive."""
    spec = feature_spec(site, outcome)
    visitors, day = events["visitor_id"].dropna().drop_duplicates(), at.tz_convert(spec.zone).date()
    events, shop = events[events["time"] <= at], shop_state(site, warehouse, [day])
    logins = logins_until(warehouse, events, at)
    users = linked_users(logins)

    ids = {"visitor_id": pd.Series([*visitors, *users.index], dtype=visitors.dtype), "user_id": users}
    purchases, refunds = (warehouse.lookup(table.of_outcome(outcome), **ids) for table in (PURCHASES, REFUNDS))
    new = new_marks(warehouse, events, spec, ids)
    new["value"] *= shop.rates_of(Columns(pa.table({"currency": new["currency"], "day": np.full(len(new), FOREVER)})))
    marks = _stacked([marks_of(purchases), new.drop(columns="currency")]).assign(is_purchase=True, offline=True)

    logged = events[~(events["offline"] & events["event"].isin(ORDER_FILE_EVENTS))]
    logged = logged.assign(
        is_purchase=False,
        page=logged["page"].fillna(logged["item"]),
        product=logged["item_name"].fillna(logged["item"]) if spec.mapping.item_is_product else logged["item_name"],
        amount=logged["items_value"].fillna(logged["value"]).fillna(logged["price"]),
    )
    orders = _stacked(
        [marks.assign(amount=marks["value"]), refunds.assign(amount=-refunds["value"], is_purchase=False)]
    )
    orders["name"] = orders["purchase_id"]
    orders["visitor_id"] = orders["visitor_id"].mask(were_people(logins, orders))

    def person_of(devices: pd.Series) -> pd.Series:
        return (USER_MARK + devices.map(users).astype(users.dtype)).fillna(devices)

    people = pd.Index(person_of(visitors).unique())

    def timed(kind: Kind, given: pd.DataFrame) -> pa.Table:
        owner = person_of(given["visitor_id"]).fillna(USER_MARK + given["user_id"])
        micros = pa.array(given["time"]).cast(pa.int64()).to_numpy()
        given = given.assign(hidden=False, micros=micros, day=on_the_clock(micros, spec.zone) // MICROS_A_DAY)
        return _rows(kind, given.drop(columns="user_id"), people.get_indexer(pd.Index(owner)))

    logged_in, attributes = users.drop_duplicates(), attributes_at(warehouse, users, spec, at)
    persons = pd.DataFrame({"name": logged_in, "user_id": logged_in, "micros": -FOREVER, "until": FOREVER})
    versions = pd.DataFrame({"texts": attributes, "micros": -FOREVER})
    rows = pa.concat_tables(
        [
            timed(Kind.EVENT, _stacked([logged, marks])),
            timed(Kind.ORDER, orders),
            _rows(Kind.PERSON, persons, people.get_indexer(pd.Index(USER_MARK + logged_in))),
            _rows(Kind.ATTRIBUTES, versions, people.get_indexer(USER_MARK + attributes.index.astype(str))),
        ]
    )
    batches = rows.sort_by("bucket").to_batches(ROWS_A_CHUNK)
    scored = run_kernel(partial(_scores, model, micros_of(at)), _SCORES, spec, shop, batches)
    probability = pa.Table.from_batches(scored, _SCORES).to_pandas().set_index("key")["probability"]
    found = probability.reindex(people.get_indexer(pd.Index(person_of(visitors))))
    return pd.DataFrame({"visitor_id": visitors.to_numpy(object), "probability": corrected(found.to_numpy(), level)})


def _stacked(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate in Arrow, where a column that is empty in one part keeps its type."""
    tables = [pa.Table.from_pandas(part, preserve_index=False) for part in parts]
    return pa.concat_tables(tables, promote_options="permissive").to_pandas(
        types_mapper=pd.ArrowDtype, ignore_metadata=True
    )


def _rows(kind: Kind, given: pd.DataFrame, histories: np.ndarray) -> pa.Table:
    """Return the columns of `ROW`, without the rows whose history is -1."""
    given = given.assign(bucket=histories, history=histories, kind=kind.value)[histories >= 0]
    columns = [
        pa.array(given[field.name], field.type, from_pandas=True)
        if field.name in given and len(given)
        else pa.nulls(len(given), field.type)
        for field in ROW
    ]
    return pa.table(columns, ROW)


def _scores(model: Model, micros: int, histories: Histories) -> Iterator[pa.Table]:
    cuts = cuts_at(histories, micros)
    for examples in histories.examples(cuts.filter(cuts["seen_on"].is_valid()), Target.VISITOR):
        key = histories.keys[examples["history"].to_numpy()]
        yield pa.table({"key": key, "probability": model.predict(examples.select(FEATURES.names))})
