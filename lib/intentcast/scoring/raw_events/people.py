"""Who each device was at one instant, and that person's attributes, read from the warehouse with Arrow."""

import pandas as pd

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.clock import end_of_day, micros_of
from intentcast.identity.links import MOST_DEVICES
from intentcast.schemas import UNDATED
from intentcast.storage.tables import ATTRIBUTES, DATED_ATTRIBUTES, LOGINS
from intentcast.storage.warehouse import Warehouse


def logins_until(warehouse: Warehouse, events: pd.DataFrame, at: pd.Timestamp) -> pd.DataFrame:
    """Return the logins up to `at` that decide who the people of these events are. The events' own count too."""
    columns = ["visitor_id", "user_id", "time"]
    given, users = events[columns].dropna(), events["user_id"]
    users = pd.concat([users, warehouse.lookup(LOGINS, visitor_id=events["visitor_id"])["user_id"]])
    devices = pd.concat([events["visitor_id"], warehouse.lookup(LOGINS, user_id=users)["visitor_id"]])
    logins = pd.concat([given, warehouse.lookup(LOGINS, visitor_id=devices)[columns]])
    return logins[logins["time"] <= at]


def linked_users(logins: pd.DataFrame) -> pd.Series:
    """Return what `links.people` gives for the instant after these logins, as a user for each linked `visitor_id`."""
    links = _links(logins)
    return links[links["until"].isna()].set_index("visitor_id")["user_id"]


def were_people(logins: pd.DataFrame, orders: pd.DataFrame) -> pd.Series:
    """Return whether each order's `user_id` had a linked device at the order's `time`."""
    pairs = orders[["user_id", "time"]].reset_index(names="order").merge(_links(logins), on="user_id")
    inside = (pairs["since"] <= pairs["time"]) & (pairs["time"] < pairs["until"]).fillna(True)
    return pd.Series(orders.index.isin(pairs["order"][inside]), orders.index)


def _links(logins: pd.DataFrame) -> pd.DataFrame:
    """Return each device's first user. The link ends when another logs in there, or that user has too many devices."""
    pairs = logins.sort_values(["time", "user_id"]).drop_duplicates(["visitor_id", "user_id"])
    firsts = pairs.drop_duplicates("visitor_id")
    shared = pairs[pairs.groupby("visitor_id").cumcount() == 1].set_index("visitor_id")["time"].rename("shared")
    crowded = (
        firsts[firsts.groupby("user_id").cumcount() == MOST_DEVICES].set_index("user_id")["time"].rename("crowded")
    )
    links = firsts.join(shared, "visitor_id").join(crowded, "user_id")
    until = links["shared"].mask((links["crowded"] < links["shared"]).fillna(False)).fillna(links["crowded"])
    return links[["visitor_id", "user_id"]].assign(since=links["time"], until=until)


def attributes_at(warehouse: Warehouse, users: pd.Series, spec: FeatureSpec, at: pd.Timestamp) -> pd.Series:
    """Return each user's sorted list of texts such as `region=north`, from the deliveries that have been ingested."""
    if warehouse.days(DATED_ATTRIBUTES):
        versions = warehouse.lookup(DATED_ATTRIBUTES, user_id=users).sort_values("valid_from", na_position="first")
        latest = versions[(versions["valid_from"] <= at).fillna(True)].drop_duplicates("user_id", keep="last")
        pairs = latest.set_index("user_id")["attributes"].astype(object).explode().dropna()
        values = pd.DataFrame(pairs.tolist(), pairs.index, ["name", "value"], dtype=object).reset_index()
    else:
        days = [
            day for day in warehouse.days(ATTRIBUTES) if day == UNDATED or end_of_day(day, spec.zone) <= micros_of(at)
        ]
        changes = warehouse.lookup(ATTRIBUTES, days, user_id=users).sort_values("day")
        values = changes.drop_duplicates(["user_id", "name"], keep="last").dropna()
    values = values[values["name"].isin(spec.attributes)]
    return (values["name"] + "=" + values["value"]).astype(object).groupby(values["user_id"]).agg(sorted)
