"""Checks the caller's events and instant, and gives them the types of the `events` table."""

from datetime import date, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.errors import UserError, listing
from intentcast.features.kernel.clock import end_of_day
from intentcast.schemas import EVENT_FIELDS
from intentcast.sources.cleaning import names_nobody

REQUIRED = ("visitor_id", "time", "event")

_IDS = ("visitor_id", "user_id", "order_id", "item", "given_session")


def checked_events(events: pd.DataFrame, zone: str) -> pd.DataFrame:
    """Return every column of `EVENT_FIELDS`, with null in those that were not given, and `time` in UTC."""
    if not isinstance(events, pd.DataFrame):
        raise UserError(
            f"The events are a {type(events).__module__}.{type(events).__name__}, not a pandas DataFrame.\n"
            "Convert them first. For a Spark DataFrame, call toArrow().to_pandas()."
        )
    if missing := [name for name in REQUIRED if name not in events.columns]:
        raise UserError(
            f"The events have no column {listing(missing)}. They have: {listing(events.columns) or 'none'}.\n"
            f"Name the columns as in the events table, with {listing(REQUIRED)} at least."
        )
    if twice := [name for name in events.columns[events.columns.duplicated()] if name in EVENT_FIELDS.names]:
        raise UserError(f"The events have more than one column called {listing(twice)}.\nKeep one of each.")

    given = {name: events[name] for name in EVENT_FIELDS.names if name in events.columns}
    given["time"] = _instants(events["time"], zone, "the column time")
    columns = [
        _typed(given[field.name], field) if field.name in given else pa.nulls(len(events), field.type)
        for field in EVENT_FIELDS
    ]
    rows = pa.table(columns, EVENT_FIELDS).to_pandas(types_mapper=pd.ArrowDtype)
    # As in the logs, a placeholder such as "guest" is no login. Taken as one, it would join strangers.
    nobody = [user for user in rows["user_id"].dropna().unique() if names_nobody(user)]
    rows["user_id"] = rows["user_id"].mask(rows["user_id"].isin(nobody))
    rows["offline"] = rows["offline"].fillna(False)
    has_no_owner = rows["visitor_id"].isna() & ~(rows["offline"] & rows["user_id"].notna())
    for name, is_null in {
        "visitor_id": has_no_owner,
        "time": rows["time"].isna(),
        "event": rows["event"].isna(),
    }.items():
        if is_null.any():
            raise UserError(f"{is_null.sum():,} of the events have no {name}.\nFill it in, or drop those rows.")
    return rows


def checked_instant(at: datetime | date | str, zone: str) -> pd.Timestamp:
    """Return the instant in UTC. A date stands for the end of that day."""
    if isinstance(at, str) and len(at) == len("YYYY-MM-DD"):
        at = _instants(pd.Series([at]), "UTC", "`at`")[0].date()
    if isinstance(at, date) and not isinstance(at, datetime):
        return pd.Timestamp(end_of_day(at, zone), unit="us", tz="UTC")
    if pd.isna(instant := _instants(pd.Series([at]), zone, "`at`")[0]):
        raise UserError("`at` is empty.\nGive the instant or the day at which to score.")
    return instant


def last_whole_day(at: pd.Timestamp, zone: str) -> date:
    """Return the latest day that has ended by `at`, which may be its last microsecond."""
    return (at + pd.Timedelta(microseconds=1)).tz_convert(zone).date() - timedelta(days=1)


def _instants(times: pd.Series, zone: str, what: str) -> pd.Series:
    if pd.api.types.is_numeric_dtype(times) and times.notna().any():
        raise UserError(f"There are numbers in {what}, whose unit is not known.\nConvert them with pandas.to_datetime.")
    try:
        instants = pd.to_datetime(times, format="ISO8601", utc=True)
    except (ValueError, TypeError) as error:
        raise UserError(f"There is something in {what} that is no time.\nGive datetimes, or ISO 8601 text.") from error
    if isinstance(times.dtype, pd.DatetimeTZDtype) or zone == "UTC":
        return instants.dt.floor("us")
    # Spark's toPandas drops the zone, and so does many a log, so neither UTC nor the site's zone is a safe guess.
    if not times.dropna().astype(str).str.contains(r":\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)$").all():
        raise UserError(
            f"There is a time without a zone in {what}, which may be in UTC or in the site's zone, {zone}.\n"
            "Say which, with tz_localize."
        )
    return instants.dt.floor("us")


def _typed(values: pd.Series, field: pa.Field) -> pa.Array:
    """Integer ids become text, also where pandas has made floats of them. An empty text is null."""
    try:
        array = pa.array(values, from_pandas=True)
        if field.name in _IDS and pa.types.is_floating(array.type):
            array = array.cast(pa.int64())
        array = pa.nulls(len(array), field.type) if array.null_count == len(array) else array.cast(field.type)
        return pc.if_else(pc.equal(array, ""), None, array) if field.type == pa.string() else array
    except (pa.ArrowException, OverflowError) as error:
        raise UserError(
            f"The column {field.name} cannot be read as {field.type}, which it is in the events table.\n"
            "Convert it, or leave it out."
        ) from error
