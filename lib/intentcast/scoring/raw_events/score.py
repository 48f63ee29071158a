"""Builds the kernel's rows from the caller's events and the warehouse, and scores each person at one instant."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.clock import FOREVER, MICROS_A_DAY, micros_of, on_the_clock
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.rows import ROW, Kind
from intentcast.features.kernel.stream import ROWS_A_CHUNK, run_kernel
from intentcast.features.kernel.visitor_cuts import cuts_at
from intentcast.features.store import logs_begin
from intentcast.models.bundle import Model
from intentcast.schemas import FEATURES, Target
from intentcast.scoring.raw_events.people import attributes_at, links_at
from intentcast.scoring.raw_events.purchases import new_marks, stored_marks
from intentcast.sources.event_types import ORDER_FILE_EVENTS
from intentcast.sources.owner import USER_MARK
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.tables import PURCHASES
from intentcast.storage.warehouse import Warehouse

_SCORES = pa.schema({"key": pa.int64(), "probability": pa.float64()})


def score_at(
    warehouse: Warehouse, spec: FeatureSpec, outcome: str, model: Model, events: pd.DataFrame, at: pd.Timestamp
) -> pd.DataFrame:
    """Return each `visitor_id` of the checked events, with its person's `probability`, or NaN if inactive."""
    visitors, day = events["visitor_id"].dropna().drop_duplicates(), at.tz_convert(spec.zone).date()
    events = events[events["time"] <= at]
    users = links_at(warehouse, events, at)
    logged = events[~(events["offline"] & events["event"].isin(ORDER_FILE_EVENTS))]

    ids = {"visitor_id": pd.Series([*visitors, *users.index], dtype=visitors.dtype), "user_id": users}
    days = [day - timedelta(days=back) for back in range(spec.lookback_days)]
    marks = [stored_marks(warehouse, PURCHASES.of_outcome(outcome), days, ids), new_marks(warehouse, events, spec, ids)]
    activity = pd.concat(
        [
            logged.assign(is_purchase=False),
            *(rows.assign(is_purchase=True, offline=True) for rows in marks if len(rows)),
        ],
        ignore_index=True,
    )

    def person_of(devices: pd.Series) -> pd.Series:
        return (USER_MARK + devices.map(users).astype(users.dtype)).fillna(devices)

    people = pd.Index(person_of(visitors).unique())
    owner = person_of(activity["visitor_id"]).fillna(USER_MARK + activity["user_id"])
    micros = pa.array(activity["time"]).cast(pa.int64()).to_numpy()
    activity = activity.assign(page=activity["page"].fillna(activity["item"]), hidden=False, micros=micros)
    activity["day"] = on_the_clock(micros, spec.zone) // MICROS_A_DAY

    logged_in, attributes = users.drop_duplicates(), attributes_at(warehouse, users, spec, at)
    persons = pd.DataFrame({"name": logged_in, "user_id": logged_in, "micros": -FOREVER, "until": FOREVER})
    versions = pd.DataFrame({"texts": attributes, "micros": -FOREVER})
    rows = pa.concat_tables(
        [
            _rows(Kind.EVENT, activity.drop(columns="user_id"), people.get_indexer(pd.Index(owner))),
            _rows(Kind.PERSON, persons, people.get_indexer(pd.Index(USER_MARK + logged_in))),
            _rows(Kind.ATTRIBUTES, versions, people.get_indexer(USER_MARK + attributes.index.astype(str))),
        ]
    )
    first_day = logs_begin(warehouse.record(MANIFEST, Manifest), day)
    batches = rows.sort_by("bucket").to_batches(ROWS_A_CHUNK)
    scored = run_kernel(partial(_scores, model, micros_of(at)), _SCORES, spec, first_day, batches)
    probability = pa.Table.from_batches(scored, _SCORES).to_pandas().set_index("key")["probability"]
    found = probability.reindex(people.get_indexer(pd.Index(person_of(visitors))))
    return pd.DataFrame({"visitor_id": visitors.to_numpy(object), "probability": found.to_numpy()})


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
    for examples in histories.examples(cuts_at(histories, micros), Target.VISITOR):
        key = histories.keys[examples["history"].to_numpy()]
        yield pa.table({"key": key, "probability": model.predict(examples.select(FEATURES.names))})
