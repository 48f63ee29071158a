"""Which examples are stored for training: every one that led to a purchase, and a weighted sample of the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.spark import hash_share


@dataclass(frozen=True)
class CutSample:
    shares: Mapping[date, float]
    """Of each day's people."""
    idle_share: float
    """Of the days on which those people were not active."""

    def _shares(self) -> tuple[Column, Column]:
        first, last = min(self.shares), max(self.shares)
        by_day = [self.shares.get(first + timedelta(days=ahead), 1.0) for ahead in range((last - first).days + 1)]
        of_people = F.get(F.lit(by_day), F.datediff("day", F.lit(first)))
        return of_people, F.when(F.col("active"), 1.0).otherwise(self.idle_share)

    def draws(self, person: str) -> Column:
        """Whether a row with a `day` and `active` is in the sample, whatever its label."""
        of_people, of_days = self._shares()
        # The same people are drawn on every day, so that the histories of the rest need not be built.
        return (hash_share("large", person) < of_people) & (hash_share("idle", person, "day") < of_days)

    def of(self, cuts: DataFrame) -> DataFrame:
        """The cuts that are kept, with the `weight` that stands for the rest."""
        label, (of_people, of_days) = F.col("label"), self._shares()
        weight = F.when(label, 1.0).otherwise(1 / (of_people * of_days))
        return cuts.where(label | self.draws("person_id")).withColumn("weight", weight)
