"""Which files the warehouse was built from, and what each day holds."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel

from intentcast.schemas import UNDATED

MANIFEST = "_manifest.json"
OF_LOGS, OF_ORDERS = "logs/", "orders/"
"""The prefixes of `FileEntry.identity` for log files and orders files."""


class Part(BaseModel):
    """A summary of the rows that one file has for one day."""

    rows: int
    checksum: int
    first: int = 0
    last: int = 0
    """Its earliest and latest time, in epoch seconds."""


class FileEntry(BaseModel):
    """The manifest's record of one input file. A version that is not a correction gets an entry of its own."""

    identity: str
    name: str
    size: int
    modified: str
    arrived: datetime | None = None
    """The arrival time against which its rows' times were validated. A rebuild uses the same time."""
    delta_table: list[str] = []
    """The id and the location of the Delta table that it belongs to. Either one identifies the table."""
    is_slice: bool = False
    """Whether it is a slice of a catalog table. Its `size` is then a number of rows, and `modified` a checksum."""
    last_read: dict[date, Part] = {}
    """What the file held when it was last read."""
    holds: dict[date, Part] = {}
    """The rows that the tables should have from this file. Those not yet ingested are in `_waiting`."""
    taken: dict[date, Part] = {}
    """The rows that the tables already have from this file."""
    undated_share: dict[date, float] = {}
    """The number of its rows without a usable time, apportioned among the days that they were delivered with."""

    def waiting(self) -> set[date]:
        """Return the days on which the tables are not up to date with this file."""
        return {day for day in {*self.holds, *self.taken} if self.holds.get(day) != self.taken.get(day)}

    def has_lost_rows(self, day: date) -> bool:
        """Return whether its table has deleted rows of this day that the warehouse still holds."""
        held, taken = (parts[day].rows if day in parts else 0 for parts in (self.holds, self.taken))
        return bool(self.delta_table or self.is_slice) and held < taken


class DayCounts(BaseModel):
    """The row counts of one day, which the feed checks compare."""

    accepted: int = 0
    rejected: dict[str, int] = {}
    events: int = 0
    """The accepted rows from the logs, excluding those from the orders file."""
    page_views: int = 0
    carts: int = 0
    purchases: int = 0
    orders: int = 0
    """The orders in the orders file. `purchases` excludes them, so that they cannot hide a broken tracking tag."""
    outcomes: dict[str, int] = {}
    """The count of each outcome other than the main one."""
    hourly_visitors: list[int] = []
    """The approximate number of active visitors in each of the day's 24 hours, in the site's time zone."""

    @property
    def rows(self) -> int:
        return self.accepted + sum(self.rejected.values())


class Manifest(BaseModel):
    """The record of which files the warehouse was built from, and of each day's row counts."""

    built_with: dict[str, Any] = {}
    """The settings that the tables were built with. They cannot change without a rebuild."""
    files: dict[str, FileEntry] = {}
    """The entries by `file_key`, which every stored row carries."""
    days: dict[date, DayCounts] = {}
    kept_from: date = date.min
    """Earlier days were dropped by `keep_days`, and are not ingested again."""
    has_only_orders: bool = False
    """Whether the site has orders and no visits. Its days without trade are then absent from `days`, and no gaps."""

    def of(self, outcome: str) -> "Manifest":
        """Return the manifest for an outcome's feed checks: an additional outcome's counts replace `purchases`."""
        days = {
            day: counts.model_copy(update={"purchases": counts.outcomes.get(outcome, 0), "orders": 0})
            for day, counts in self.days.items()
        }
        return self.model_copy(update={"days": days}) if outcome else self

    def days_lacking_orders(self) -> set[date]:
        """Return the days for which an orders file has rows that are not yet ingested."""
        orders = [entry for entry in self.files.values() if entry.identity.startswith(OF_ORDERS)]
        return {
            day
            for entry in orders
            for day, part in entry.holds.items()
            if day not in entry.taken or part.rows > entry.taken[day].rows
        }

    def is_expired(self, day: date) -> bool:
        """Return whether `keep_days` has dropped `day`."""
        return UNDATED < day < self.kept_from

    def drop_expired(self) -> None:
        """Remove the expired days from the day counts and from every file entry."""
        self.days = {day: counts for day, counts in self.days.items() if not self.is_expired(day)}
        for entry in self.files.values():
            dated = set(entry.holds) - {UNDATED}
            for day in filter(self.is_expired, {*entry.holds, *entry.taken}):
                entry.holds.pop(day, None)
                entry.taken.pop(day, None)
            # Rows without a time expire together with the last of their file's days.
            if dated and not dated & set(entry.holds):
                entry.holds = {}

    def all_days(self) -> set[date]:
        """Return the days that have been counted, and those that have only just been ingested."""
        return {*self.days, *(day for entry in self.files.values() for day in entry.taken)}

    def dated(self, until: date = date.max) -> dict[date, DayCounts]:
        """Return the counts of each day up to `until`, in order and without `UNDATED`."""
        return {day: self.days[day] for day in sorted(self.days) if UNDATED < day <= until}
