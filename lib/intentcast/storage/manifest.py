"""Which files the warehouse was built from, and what each day holds."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel

from intentcast.schemas import UNDATED

MANIFEST = "_manifest.json"
OF_LOGS, OF_ORDERS = "logs/", "orders/"
"""How the identities of the two kinds of file begin."""


class Part(BaseModel):
    """One file's rows of one day."""

    rows: int
    checksum: int
    first: int = 0
    last: int = 0
    """Its earliest and latest time, in epoch seconds."""


class FileEntry(BaseModel):
    identity: str
    name: str
    size: int
    modified: str
    arrived: datetime | None = None
    """What its rows' times were checked against. A rebuild checks them against the same."""
    delta_table: list[str] = []
    """The id and the location of the Delta table that it is a part of. Either tells the table again."""
    last_read: dict[date, Part] = {}
    """What the file held when it was last read."""
    holds: dict[date, Part] = {}
    """What the tables should have from it. Rows that they do not have yet are in `_waiting`."""
    taken: dict[date, Part] = {}
    """What the tables have from it."""
    undated_share: dict[date, float] = {}
    """Its rows without a usable time, shared out over the days that they came with."""

    def waiting(self) -> set[date]:
        return {day for day in {*self.holds, *self.taken} if self.holds.get(day) != self.taken.get(day)}


class DayCounts(BaseModel):
    accepted: int = 0
    rejected: dict[str, int] = {}
    events: int = 0
    """Accepted rows that the site logged, which leaves out the orders file."""
    page_views: int = 0
    carts: int = 0
    purchases: int = 0
    orders: int = 0
    """From the orders file. `purchases` leaves them out, so that they cannot hide a dead tag."""
    outcomes: dict[str, int] = {}
    """Those besides the main one."""
    hourly_visitors: list[int] = []
    """About how many visitors were active in each of the 24 hours of the site's clock."""

    @property
    def rows(self) -> int:
        return self.accepted + sum(self.rejected.values())


class Manifest(BaseModel):
    built_with: dict[str, Any] = {}
    """The settings that shaped the tables, and so cannot change without a rebuild."""
    files: dict[str, FileEntry] = {}
    """By `file_key`, which every stored row carries."""
    days: dict[date, DayCounts] = {}
    kept_from: date = date.min
    """Earlier days were dropped by `keep_days`, and are not taken in again."""

    def of(self, outcome: str) -> "Manifest":
        """To judge the days by. A further outcome stands where the purchases do."""
        days = {
            day: counts.model_copy(update={"purchases": counts.outcomes.get(outcome, 0), "orders": 0})
            for day, counts in self.days.items()
        }
        return self.model_copy(update={"days": days}) if outcome else self

    def days_lacking_orders(self) -> set[date]:
        """The days for which an orders file has more rows than the tables have taken in."""
        orders = [entry for entry in self.files.values() if entry.identity.startswith(OF_ORDERS)]
        return {
            day
            for entry in orders
            for day, part in entry.holds.items()
            if day not in entry.taken or part.rows > entry.taken[day].rows
        }

    def is_expired(self, day: date) -> bool:
        return UNDATED < day < self.kept_from

    def drop_expired(self) -> None:
        self.days = {day: counts for day, counts in self.days.items() if not self.is_expired(day)}
        for entry in self.files.values():
            dated = set(entry.holds) - {UNDATED}
            for day in filter(self.is_expired, {*entry.holds, *entry.taken}):
                entry.holds.pop(day, None)
                entry.taken.pop(day, None)
            # Rows without a time go with the last of their file's days.
            if dated and not dated & set(entry.holds):
                entry.holds = {}

    def dated(self, until: date = date.max) -> dict[date, DayCounts]:
        return {day: self.days[day] for day in sorted(self.days) if UNDATED < day <= until}
