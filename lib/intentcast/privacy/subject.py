"""The one person whom an access request is about, and the rows that can be disclosed to them.

Erasure takes a row if it may be theirs. Access gives a row only if it can be nobody else's.
"""

from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.identity.links import people
from intentcast.identity.person import Person
from intentcast.ingest.forgotten import Eraser
from intentcast.privacy.identify import already_forgotten, holds_events, identify
from intentcast.privacy.request import Request
from intentcast.run import Run
from intentcast.schemas import USER_MARK, WITHOUT_DEVICE
from intentcast.spark import day_of
from intentcast.storage.declaration import Origin, Table
from intentcast.storage.tables import LOGINS, SOURCE_COLUMNS
from intentcast.storage.transaction import Transaction

# These columns retell what all of a person's devices did. `line` is an exported row, which may have the reasons,
# and `score` is what a segment ranks by, which may be the value of a basket.
_RETOLD = ("reasons", "line", "score", "past_revenue", "orders", "days_since_order")


@dataclass(frozen=True)
class Link:
    """The nights from `first` up to but not including `end`, on which logins gave the subject this `person_id`."""

    person_id: str
    first: date
    end: date
    is_mixed: bool
    """Whether that person included a device which is not the subject's alone."""


@dataclass(frozen=True)
class Subject:
    """The data subject: their ids, and how logins have linked them over time."""

    person: Person
    eraser: Eraser
    """It matches their rows of the logs, and none of the logged-out rows of a shared device."""
    links: list[Link]
    is_forgotten: bool

    def links_on(self, night: date) -> list[Link]:
        """Return the links that held at the end of this day."""
        return [link for link in self.links if link.first <= night < link.end]

    def disclosable(self, table: Table, rows: DataFrame) -> DataFrame:
        """Return their rows of a table, less whatever names another user or retells a shared device's visits."""
        rows, mixed = rows.where(self._is_theirs(table)), [link for link in self.links if link.is_mixed]
        if "user_id" in rows.columns:
            is_theirs = self.person.names(F.col("user_id"), "")
            # In the logs, any other user id on a device of their own is a placeholder, or the device would be shared.
            if table.origin is not Origin.LOGS:
                rows = rows.where(F.col("user_id").isNull() | is_theirs)
            rows = rows.withColumn("user_id", F.when(is_theirs, F.col("user_id")))
        if holds_events(table):
            return rows.drop(*SOURCE_COLUMNS.names)
        if mixed and table.origin is Origin.FEATURES:
            # An example retells the visits of all of a person's devices, and an earlier one's label has their orders.
            return rows.where(F.col("day") > max(link.end for link in mixed))
        day, is_mixed = F.col("day"), F.lit(False)
        for link in mixed:
            is_mixed |= (day >= link.first) & (day < link.end)
        return rows.select(*(F.when(~is_mixed, F.col(n)).alias(n) if n in _RETOLD else F.col(n) for n in rows.columns))

    def is_their_person(self) -> Column:
        """Return whether a row's `person_id` can stand only for them."""
        person = F.col("person_id")
        return person.isin(sorted(self.person.devices)) | self.person.names(person, WITHOUT_DEVICE)

    def _is_theirs(self, table: Table) -> Column:
        if holds_events(table):
            return self.eraser.is_theirs()
        names, devices, theirs = table.id_columns, sorted(self.person.devices), F.lit(False)
        if "person_id" in names:
            theirs |= self.is_their_person()
        if "owners" in names:
            theirs |= F.exists("owners", lambda owner: owner.isin(devices) | self.person.names(owner, USER_MARK))
        if "visitor_id" in names:
            theirs = F.when(F.col("visitor_id").isNull(), theirs).otherwise(F.col("visitor_id").isin(devices))
        return theirs | self.person.names(F.col("user_id"), "") if "user_id" in names else theirs


def find_subject(run: Run, transaction: Transaction, request: Request) -> Subject:
    """Return the person that a request's one id leads to. Raise if it leads to several."""
    if len(request.customers) > 1:
        raise UserError(
            f"{len(request.customers):,} customers have or had this address, so it does not identify one person.\n"
            "Give the --user of the one who asked."
        )
    person, eraser = identify(run, transaction, request, with_shared=False)
    is_forgotten = already_forgotten(run).knows(request.users | request.customers, request.devices)
    return Subject(person, eraser, _links(run, person), is_forgotten)


def _links(run: Run, person: Person) -> list[Link]:
    """There are a few hundred at most, since a user id links no more than `MOST_DEVICES` devices."""
    devices, zone = sorted(person.devices), run.spec.zone
    theirs = people(run.read(LOGINS)).where(
        F.col("user_id").isin(sorted(person.users)) | F.col("linked_device").isin(devices)
    )
    links = theirs.select(
        "person_id",
        day_of(F.col("since"), zone),
        day_of(F.col("until"), zone),
        F.exists("devices", lambda device: ~device.isin(devices)),
    )
    return [Link(named, first, end or date.max, is_mixed) for named, first, end, is_mixed in links.distinct().collect()]
