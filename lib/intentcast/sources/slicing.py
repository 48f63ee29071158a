"""Divides a table's rows into slices by day, in such a way that Spark can skip the days that are not asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

NULL, OTHER = "null", "other"
"""The slices of rows whose day column is null, and of those in which it is no date."""


@dataclass(frozen=True)
class DayColumn:
    """The column by which a table is sliced. It need only be near the day of each row's event, or after it."""

    name: str
    day: Column
    """Its value as a date in UTC, or null."""
    start: Callable[[date], Column]
    """Returns the least value that the column has on a day, as a constant."""

    @property
    def key(self) -> Column:
        """The slice of a row: its day as text, `NULL` or `OTHER`."""
        return F.when(column(self.name).isNull(), NULL).otherwise(F.coalesce(self.day.cast("string"), F.lit(OTHER)))

    def between(self, first: date | None, last: date) -> Column:
        """Return a filter that compares the bare column with constants, as partition and file pruning need."""
        before_end = column(self.name) < self.start(last + timedelta(days=1))
        return before_end if first is None else (column(self.name) >= self.start(first)) & before_end

    def among(self, keys: Sequence[str]) -> Column:
        """Return a filter for the rows of these slices."""
        if OTHER in keys:
            return self.key.isin(*keys)
        days = {date.fromisoformat(key) for key in keys if key != NULL}
        firsts, lasts = (sorted(day for day in days if day + timedelta(days=step) not in days) for step in (-1, 1))
        # Many separate runs of days would make an expression too deep for Spark.
        runs = zip(firsts, lasts, strict=True) if len(firsts) <= 50 else [(firsts[0], lasts[-1])]
        ranges = [self.between(*run) for run in runs] + [column(self.name).isNull()] * (NULL in keys)
        return reduce(or_, ranges) & self.key.isin(*keys)


@dataclass(frozen=True, eq=False)
class TableSlice:
    """The rows of the table or view `rows` that have one `key` in the column `by`, or all of them."""

    rows: DataFrame
    by: DayColumn | None = None
    key: str = ""


def column(*path: str) -> Column:
    """Return the column or nested field with exactly this name, whatever dots and quotes it has."""
    return F.col(".".join("`" + name.replace("`", "``") + "`" for name in path))
