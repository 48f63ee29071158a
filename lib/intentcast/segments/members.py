"""Selects each segment's members from those who qualify: exclusions, priority, caps and the minimum size."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.segments import Segment, excluded_first


@dataclass(frozen=True)
class Membership:
    """The people, with their membership of each enabled segment."""

    people: DataFrame
    """The result of `with_conditions`, with `in_<segment>` for each enabled segment."""
    segments: Mapping[str, Segment]
    too_small: dict[str, int]
    """The segments left empty for being under their `min_size`, and how many they would have held."""

    def members(self) -> DataFrame:
        """Return one row per person and segment. `session_id` is the high-intent session, if one was required."""
        memberships = [
            F.when(
                F.col(f"in_{name}"),
                F.struct(
                    F.lit(name).alias("segment"),
                    F.lit(segment.outcome).alias("outcome"),
                    F.col(f"probability_{segment.outcome}").alias("probability"),
                    F.col(f"close_{name}").alias("session_id"),
                ),
            )
            for name, segment in self.segments.items()
        ]
        return self.people.select(
            "person_id", "listed_devices", "traits", F.inline(F.array_compact(F.array(*memberships)))
        )


def choose(people: DataFrame, segments: Mapping[str, Segment]) -> Membership:
    # An exclusion uses who qualifies, not who is listed, so capping recent buyers does not get any of them targeted.
    # An exclusion goes by who qualifies, not by who is listed, so a cap on recent buyers gets none of them targeted.
    for name in excluded_first(dict(segments)):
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


def _within_max_size(candidates: DataFrame, segment: Segment) -> Column:
    """Return a filter for the `max_size` highest scores, or the lowest in a suppression list. A hash breaks ties."""
    assert segment.max_size
    probability = F.coalesce(f"probability_{segment.outcome}", F.lit(0.0))
    rank, lot = probability if segment.use == "suppress" else -probability, F.xxhash64(F.lit("cap"), "person_id")
    places = candidates.select(rank.alias("rank"), lot.alias("lot")).orderBy("rank", "lot").limit(segment.max_size)
    last = places.agg(F.max(F.struct("rank", "lot"))).collect()[0][0]
    return F.lit(False) if last is None else (rank < last.rank) | ((rank == last.rank) & (lot <= last.lot))
