"""Selects each segment's members from those who qualify: exclusions, priority, caps and the minimum size."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.measures import PROBABILITIES, REVENUES
from intentcast.config.segment_checks import excluded_first
from intentcast.config.segments import Segment
from intentcast.schemas import Target
from intentcast.segments.conditions import measure


@dataclass(frozen=True)
class Membership:
    """The people, with their membership of each enabled segment."""

    people: DataFrame
    """The result of `with_conditions`, with `in_<segment>` for each enabled segment."""
    segments: Mapping[str, Segment]
    too_small: dict[str, int]
    """The segments left empty for being under their `min_size`, and how many they would have held."""

    def members(self, *further: str) -> DataFrame:
        """Return one row per person and segment, with these `further` columns of the people.

        `score` is what the segment ranks by. `probability` and `expected_revenue` are those of its `forecast`.
        `session_id` is the high-intent session, if one was required. `target` names the model that has their reasons.
        """
        memberships = [F.when(F.col(f"in_{name}"), _membership(name, one)) for name, one in self.segments.items()]
        return self.people.select("person_id", *further, F.inline(F.array_compact(F.array(*memberships))))


def _membership(name: str, segment: Segment) -> Column:
    def of(measures: Mapping[Target, str], target: Target | None) -> Column:
        return (measure(measures[target], segment) if target and target in measures else F.lit(None)).cast("double")

    return F.struct(
        F.lit(name).alias("segment"),
        F.lit(segment.outcome).alias("outcome"),
        F.col(f"close_{name}").alias("session_id"),
        F.lit(segment.explained_by and segment.explained_by.value).cast("string").alias("target"),
        of(PROBABILITIES, segment.forecast).alias("probability"),
        of(REVENUES, segment.forecast).alias("expected_revenue"),
        measure(segment.ranking, segment).cast("double").alias("score"),
    )


def choose(people: DataFrame, segments: Mapping[str, Segment]) -> Membership:
    """Return the membership of the enabled `segments`, from the result of `with_conditions`."""
    # An exclusion goes by who qualifies, not by who is listed, so a cap on recent buyers gets none of them targeted.
    for name in excluded_first(segments):
        excluded = _any([F.col(f"meets_{other}") for other in segments[name].exclude])
        people = people.withColumn(f"meets_{name}", F.col(f"meets_{name}") & ~excluded)

    enabled = {name: segment for name, segment in segments.items() if segment.enabled}
    too_small: dict[str, int] = {}
    ranked: list[Column] = []
    for name, segment in sorted(enabled.items(), key=lambda item: item[1].priority or 0):
        belongs = F.col(f"meets_{name}") & F.col(f"rested_{name}")
        if segment.priority:
            belongs &= ~_any(ranked)
            ranked.append(F.col(f"in_{name}"))
        if segment.min_size and (size := people.where(belongs).count()) < segment.min_size:
            belongs, too_small[name] = F.lit(False), size
        elif segment.max_size:
            belongs &= _within_max_size(people.where(belongs), segment)
        people = people.withColumn(f"in_{name}", belongs)
    return Membership(people, enabled, too_small)


def _any(conditions: list[Column]) -> Column:
    return reduce(operator.or_, conditions, F.lit(False))


def rank_of(score: Column, segment: Segment) -> Column:
    """Return a number that is lowest for the members whom a cap keeps first, given the value of their `ranking`."""
    sign = 1 if segment.keeps_lowest else -1
    # Whoever lacks the score comes last, except that a missing probability counts as 0 in the default ranking.
    return F.coalesce(sign * score.cast("double"), F.lit(float("inf") if segment.rank_by else 0.0))


def tie_break() -> Column:
    """Return a hash of `person_id` that orders equal ranks. It is independent of the arm."""
    return F.xxhash64(F.lit("cap"), "person_id")


def _within_max_size(candidates: DataFrame, segment: Segment) -> Column:
    """Return a filter for the first `max_size` of the candidates, in the segment's ranking."""
    assert segment.max_size
    rank, lot = rank_of(measure(segment.ranking, segment), segment), tie_break()
    places = candidates.select(rank.alias("rank"), lot.alias("lot")).orderBy("rank", "lot").limit(segment.max_size)
    last = places.agg(F.max(F.struct("rank", "lot"))).collect()[0][0]
    return F.lit(False) if last is None else (rank < last.rank) | ((rank == last.rank) & (lot <= last.lot))
