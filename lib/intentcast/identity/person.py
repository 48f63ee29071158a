"""Resolves a user id or a device to all of a person's ids, and matches their rows."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.identity.links import MOST_DEVICES
from intentcast.schemas import USER_MARK, WITHOUT_DEVICE
from intentcast.sources.cleaning import user_id_of
from intentcast.storage.declaration import Table


@dataclass(frozen=True)
class Person:
    """The user and device ids of one or more people, after masking. User ids are normalised by `user_id_of`."""

    users: set[str]
    devices: set[str]
    shared: set[str]

    def is_in(self, table: Table) -> Column:
        """Return whether a derived table's row is theirs. A shared device's row is, unless it names another user."""
        names, touched = table.id_columns, sorted(self.devices | self.shared)
        devices, theirs = sorted(self.devices), F.lit(False)
        if "visitor_id" in names:
            theirs = F.col("visitor_id").isin(touched)
            if "user_id" in names:
                theirs &= F.col("visitor_id").isin(devices) | F.col("user_id").isNull()
        if "person_id" in names:
            person = F.col("person_id")
            theirs |= person.isin(devices if "visitor_id" in names else touched) | self.names(person, WITHOUT_DEVICE)
        if "user_id" in names:
            theirs |= self.names(F.col("user_id"), "")
        if "owners" in names:
            theirs |= F.exists("owners", lambda owner: owner.isin(devices) | self.names(owner, USER_MARK))
        return F.coalesce(theirs, F.lit(False))

    def names(self, text: Column, prefix: str) -> Column:
        """Return whether `text` is `prefix` followed by one of their user ids, normalised or not."""
        return text.startswith(prefix) & user_id_of(F.substr(text, F.lit(len(prefix) + 1))).isin(sorted(self.users))


def find_person(logins: DataFrame, users: set[str], visitors: set[str]) -> Person:
    """Return the `Person` for these ids, by following each device to its only user and each user to their devices.

    Raise if a device has several users and none was given, or if a given user id is on too many devices.
    """
    pairs = logins.dropna()

    def grouped(key: str, other: str, ids: set[str]) -> dict[str, list[str]]:
        rows = (
            pairs.where(F.col(key).isin(sorted(ids)))
            .groupBy(key)
            .agg(F.slice(F.collect_set(other), 1, MOST_DEVICES + 1))
        )
        return {row[0]: row[1] for row in rows.collect()}

    logins_on = grouped("visitor_id", "user_id", visitors).values()
    if any(len(found) > 1 and users.isdisjoint(found) for found in logins_on):
        raise UserError(
            "Several people have logged in or ordered on one of these devices, so it does not identify one person.\n"
            "Give their --user or --email. The `logins` table has each device's users."
        )
    sole = {found[0] for found in logins_on if len(found) == 1}
    devices_of = grouped("user_id", "visitor_id", users | sole)
    if placeholders := {user for user, devices in devices_of.items() if len(devices) > MOST_DEVICES}:
        if placeholders & users:
            raise UserError(
                f"One of these user ids is on more than {MOST_DEVICES} devices, so it is not one person's.\n"
                "Give their devices with --visitor."
            )
        devices_of = {user: devices for user, devices in devices_of.items() if user not in placeholders}
    users = users | set(devices_of)
    used = grouped("visitor_id", "user_id", {device for devices in devices_of.values() for device in devices})
    shared = {device for device, others in used.items() if set(others) - users}
    return Person(users, (visitors | set(used)) - shared, shared)
