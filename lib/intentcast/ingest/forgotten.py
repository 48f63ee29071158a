"""The people who asked to be forgotten. Only keyed hashes of their ids are stored, in order to reject their rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from itertools import product

from pydantic import BaseModel
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.schemas import EVENT_FIELDS
from intentcast.sources.cleaning import user_id_of
from intentcast.sources.event_types import is_order
from intentcast.storage.forgotten_record import FORGOTTEN as FORGOTTEN
from intentcast.storage.forgotten_record import RECORD as RECORD

_DIGITS = 32
_SPELLINGS = list(product(("", "'"), ("", ".0", ".00")))
"""The prefixes and suffixes that `user_id_of` strips from a user id."""


class Forgotten(BaseModel):
    """The keyed hashes of forgotten people's ids."""

    user_ids: set[str] = set()
    """User ids that were normalised by `user_id_of` before hashing."""
    users: set[str] = set()
    """User ids that were hashed without normalisation, such as `4711.0`. This field is only read."""
    devices: set[str] = set()
    shared: set[str] = set()
    """Devices on which other people have also logged in. Rows with those people's logins are kept."""
    orders: set[str] = set()
    """Order ids that only they used. They match rows of the orders file, and rows without a visitor or user."""

    def __or__(self, other: "Forgotten") -> "Forgotten":
        return Forgotten(**{name: ids | getattr(other, name) for name, ids in self})


@dataclass(frozen=True)
class Eraser:
    """Matches and blanks the rows of forgotten people. `secret` is the key of the hashes."""

    forgotten: Forgotten
    secret: str

    def adding(self, **ids: Iterable[str]) -> "Eraser":
        """Return an eraser that also matches these ids. The keywords are fields of `Forgotten`, with unhashed ids."""
        new = Forgotten(**{name: set(map(self._hash, some)) for name, some in ids.items()})
        return Eraser(self.forgotten | new, self.secret)

    def knows(self, users: Iterable[str], devices: Iterable[str]) -> bool:
        """Return whether all of these users and devices are already forgotten."""
        known = self.forgotten.user_ids | self.forgotten.users
        return all(
            any(self._hash(before + user + after) in known for before, after in _SPELLINGS) for user in users
        ) and all(self._hash(device) in self.forgotten.devices for device in devices)

    def _hash(self, text: str) -> str:
        return sha256(f"{_key(self.secret)}{text}".encode()).hexdigest()[:_DIGITS]

    def _among(self, text: Column, hashes: set[str]) -> Column:
        hashed = F.substring(F.sha2(F.concat(F.lit(_key(self.secret)), text), 256), 1, _DIGITS)
        return F.coalesce(hashed.isin(*sorted(hashes)), F.lit(False)) if hashes else F.lit(False)

    def is_their_user(self) -> Column:
        """Return whether a row's `user_id` is that of a forgotten person."""
        user = user_id_of(F.col("user_id"))
        theirs = self._among(user, self.forgotten.user_ids)
        for before, after in _SPELLINGS:
            theirs |= self._among(F.concat(F.lit(before), user, F.lit(after)), self.forgotten.users)
        return theirs

    def has_their_ids(self) -> Column:
        """Return whether a row's `visitor_id` and `user_id` are those of a forgotten person."""
        unclaimed = F.col("user_id").isNull() & self._among(F.col("visitor_id"), self.forgotten.shared)
        return self.is_their_user() | self._among(F.col("visitor_id"), self.forgotten.devices) | unclaimed

    def is_theirs(self) -> Column:
        """Return whether a row with the fields of an event belongs to a forgotten person."""
        goes_by_order = F.coalesce("user_id", "visitor_id").isNull() | F.coalesce(is_order(), F.lit(False))
        return self.has_their_ids() | (goes_by_order & self._among(F.col("order_id"), self.forgotten.orders))

    def with_new_devices(self, rows: DataFrame) -> "Eraser":
        """Return an eraser that also matches any device on which a forgotten user logs in within `rows`."""
        if not (self.forgotten.user_ids or self.forgotten.users):
            return self
        devices = rows.where(self.is_their_user()).select("visitor_id").dropna().distinct()
        return self.adding(shared=(row.visitor_id for row in devices.collect()))

    def erase(self, rows: DataFrame) -> DataFrame:
        """Blank and reject forgotten people's rows. The rows are kept, so that the row counts still add up."""
        theirs = F.col("theirs")
        blank = {name: F.when(~theirs, F.col(name)) for name in (*EVENT_FIELDS.names, "crawler")}
        reason = F.when(theirs, FORGOTTEN).otherwise(F.col("reason"))
        return rows.withColumn("theirs", self.is_theirs()).withColumns(blank | {"reason": reason}).drop("theirs")


def _key(secret: str) -> str:
    # Spark shows a query's literals in its plans, so it is given a digest and not the secret.
    return sha256(f"forget {secret}".encode()).hexdigest()
