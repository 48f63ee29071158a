"""The people who asked to be forgotten. Only keyed hashes of their ids are kept, to turn their rows away."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from pydantic import BaseModel
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.schemas import EVENT_FIELDS

FORGOTTEN = "forgotten"
RECORD = "_forgotten.json"
_DIGITS = 32


class Forgotten(BaseModel):
    users: set[str] = set()
    devices: set[str] = set()
    shared: set[str] = set()
    """Devices on which others have logged in too. Rows with those logins are not theirs, and stay."""

    def __or__(self, other: "Forgotten") -> "Forgotten":
        return Forgotten(**{name: ids | getattr(other, name) for name, ids in self})


@dataclass(frozen=True)
class Eraser:
    forgotten: Forgotten
    secret: str

    @classmethod
    def of(cls, secret: str, users: Iterable[str], devices: Iterable[str], shared: Iterable[str]) -> "Eraser":
        def hashed(ids: Iterable[str]) -> set[str]:
            return {sha256(f"{_key(secret)}{one}".encode()).hexdigest()[:_DIGITS] for one in ids}

        return cls(Forgotten(users=hashed(users), devices=hashed(devices), shared=hashed(shared)), secret)

    def _among(self, column: str, hashes: set[str]) -> Column:
        hashed = F.substring(F.sha2(F.concat(F.lit(_key(self.secret)), column), 256), 1, _DIGITS)
        return F.coalesce(hashed.isin(*sorted(hashes)), F.lit(False)) if hashes else F.lit(False)

    def is_theirs(self) -> Column:
        """For rows with the fields of an event."""
        forgotten = self.forgotten
        unclaimed = F.col("user_id").isNull() & self._among("visitor_id", forgotten.shared)
        return self._among("user_id", forgotten.users) | self._among("visitor_id", forgotten.devices) | unclaimed

    def with_new_devices(self, rows: DataFrame) -> "Eraser":
        """A forgotten user may log in on a device that was not known as theirs."""
        if not self.forgotten.users:
            return self
        devices = rows.where(self._among("user_id", self.forgotten.users)).select("visitor_id").dropna().distinct()
        new = Eraser.of(self.secret, (), (), (row.visitor_id for row in devices.collect()))
        return Eraser(self.forgotten | new.forgotten, self.secret)

    def erase(self, rows: DataFrame) -> DataFrame:
        """Their rows lose every field and are rejected, so that the rows read still add up."""
        theirs = F.col("theirs")
        blank = {name: F.when(~theirs, F.col(name)) for name in (*EVENT_FIELDS.names, "crawler")}
        reason = F.when(theirs, FORGOTTEN).otherwise(F.col("reason"))
        return rows.withColumn("theirs", self.is_theirs()).withColumns(blank | {"reason": reason}).drop("theirs")


def _key(secret: str) -> str:
    # Spark shows a query's constants in its plans, so it gets a digest and not the secret.
    return sha256(f"forget {secret}".encode()).hexdigest()
