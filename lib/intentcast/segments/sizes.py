"""Counts of who is in each segment. What is collected grows with the segments, not with their members."""

from pydantic import BaseModel
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from intentcast.models.rule import UNFITTED
from intentcast.segments.arms import CONTROL

_MOST_WORDS = 8


class Size(BaseModel):
    people: int = 0
    control: int = 0
    expected: float | None = None
    """Buyers within the horizon. None where the model's probabilities mean nothing."""
    expected_revenue: float | None = None
    horizon_days: int | None = None
    """The days ahead that both forecasts cover. They differ between the `visitor` and the `customer` target."""
    unscored: int = 0
    """The members who have no such score, and so add nothing to the forecasts."""
    new: int = 0
    """Not in it the night before."""
    too_small: int | None = None
    """How many it would have held, if it is empty for being under its `min_size`."""
    kinds: dict[str, int] = {}
    traits: dict[str, int] = {}
    """The commonest kinds of reason, and the commonest traits, with how many members have each."""

    @property
    def scored(self) -> int:
        """The number of members that the forecasts cover."""
        return self.people - self.unscored


def sizes(members: DataFrame, before: DataFrame) -> dict[str, Size]:
    """Return each segment's size. `members` has one row each. `before` is the night before, from `segments`."""
    stayed = before.select("segment", "person_id", F.lit(True).alias("stayed")).distinct()
    is_fitted = F.col("model") != UNFITTED
    totals = (
        members.join(stayed, ["segment", "person_id"], "left")
        .groupBy("segment")
        .agg(
            F.count("*").alias("people"),
            F.count_if(F.col("arm") == CONTROL).alias("control"),
            F.sum(F.when(is_fitted, F.col("probability"))).alias("expected"),
            F.sum(F.when(is_fitted, F.col("expected_revenue"))).alias("expected_revenue"),
            F.count_if(F.col("probability").isNull()).alias("unscored"),
            F.count_if(F.col("stayed").isNull()).alias("new"),
        )
    )
    return {row.segment: Size(**row.asDict()) for row in totals.collect()}


def commonest_words(members: DataFrame) -> list[tuple[str, str, str, int]]:
    """Return each segment's commonest `kinds` and `traits`, as its name, that field, the word and its count."""
    words = members.unpivot("segment", ["kinds", "traits"], "among", "words").withColumn("word", F.explode("words"))
    nth = F.row_number().over(Window.partitionBy("segment", "among").orderBy(F.desc("count"), "word"))
    counted = words.groupBy("segment", "among", "word").count().withColumn("nth", nth)
    rows = sorted(counted.where(F.col("nth") <= _MOST_WORDS).collect(), key=lambda row: row.nth)
    return [(row.segment, row.among, row.word, row["count"]) for row in rows]


def overlaps(members: DataFrame) -> dict[tuple[str, str], int]:
    """Return how many people are in both, for each pair of segments that shares any."""
    each = members.groupBy("person_id").agg(F.collect_list("segment").alias("all"))
    pairs = each.select(F.explode("all").alias("one"), "all").select("one", F.explode("all").alias("other"))
    counted = pairs.where(F.col("one") != F.col("other")).groupBy("one", "other").count()
    return {(one, other): count for one, other, count in counted.collect()}
