"""The record of what each day of `purchases` and `refunds` holds."""

from datetime import date

from pydantic import BaseModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

TOTALS = "_purchases"
"""The name of the record, before any outcome's suffix."""


class DayTotals(BaseModel):
    """The counts and the checksum of one day of `purchases` and `refunds`."""

    purchases: int = 0
    refunds: int = 0
    valued: int = 0
    """The purchases that have a value in the site's currency."""
    unconverted: int = 0
    """The purchases whose currency has no known rate."""
    checksum: int = 0

    @property
    def lacks_values(self) -> bool:
        """Whether a sum of this day's values would mislead: some are unconverted, or over half are missing."""
        return self.unconverted > 0 or 2 * self.valued < self.purchases


class Totals(BaseModel):
    """The site's currency, and the totals of each day."""

    currency: str | None = None
    days: dict[date, DayTotals] = {}
    first_rates: dict[str, tuple[date, float]] = {}
    """Where the logs convert orders to dollars, the day and the rate of each currency's first order."""

    def days_lacking_values(self) -> list[date]:
        """Return, in order, the days whose revenue would mislead."""
        return sorted(day for day, totals in self.days.items() if totals.lacks_values)


def count_by_day(rows: DataFrame) -> dict[date, DayTotals]:
    """Return each day's totals. `rows` are purchases and refunds together, distinguished by `is_refund`."""
    bought = ~F.col("is_refund")
    content = F.xxhash64(F.to_json(F.struct(*sorted(rows.columns))), F.unix_micros("time"), F.unix_micros("logged_at"))
    days = rows.groupBy("day").agg(
        F.count_if(bought).alias("purchases"),
        F.count_if(~bought).alias("refunds"),
        F.count_if(bought & F.col("value").isNotNull()).alias("valued"),
        F.count_if("unconverted").alias("unconverted"),
        F.sum(F.pmod(content, F.lit(2**31))).alias("checksum"),
    )
    return {row.day: DayTotals(**row.asDict()) for row in days.collect()}
