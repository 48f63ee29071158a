"""Applies a segment's ranking to its export: the order of a file, and the cap on the people in it."""

from collections.abc import Callable

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.reach import BEYOND_CAP
from intentcast.config.segments import Segment
from intentcast.config.site import Site
from intentcast.segments.members import rank_of, tie_break


def file_order(site: Site) -> Column:
    """Return, for a row of `segments`, a number that is highest for the first line of a ranked file."""
    return _by_segment(site, lambda segment: -_score(segment) if segment.lowest_first else _score(segment))


def cap_rank(site: Site) -> Column:
    """Return, for a row of `segments`, a number that is lowest for the member whom `max_exported` keeps first."""
    return _by_segment(site, lambda segment: rank_of(_score(segment), segment))


def within_caps(site: Site, rows: DataFrame) -> DataFrame:
    """Set `left_out` for those beyond `max_exported`, among the people whom each destination could otherwise get.

    `rows` have the columns of `row_for`, and the `cap_rank` as `rank`, which is dropped.
    """
    capped = [name for name, segment in site.enabled_segments.items() if segment.max_exported]
    if not capped:
        return rows.drop("rank")
    competes = F.col("segment").isin(capped) & F.col("left_out").isNull()
    # A person's devices take one place, and so do two customers with the same contact details.
    by_contact = F.col("destination").isin([name for name, one in DESTINATIONS.items() if one.by_contact])
    same = Window.partitionBy("destination", "segment", F.when(by_contact, F.col("key")).otherwise(F.col("person_id")))
    place = F.dense_rank().over(Window.partitionBy("destination", "segment").orderBy("best"))
    cap = _by_segment(site, lambda segment: F.lit(segment.max_exported).cast("long"))
    ranked = (
        rows.where(competes)
        .withColumn("best", F.min(F.struct("rank", tie_break().alias("lot"))).over(same))
        .withColumn("left_out", F.when(place > cap, BEYOND_CAP))
    )
    return ranked.drop("best").unionByName(rows.where(~competes)).drop("rank")


def _score(segment: Segment) -> Column:
    # Nights that were published without `score` were ranked by their probability.
    return F.col("score") if segment.rank_by else F.coalesce("score", "probability")


def _by_segment(site: Site, value: Callable[[Segment], Column]) -> Column:
    return F.coalesce(*(F.when(F.col("segment") == name, value(one)) for name, one in site.enabled_segments.items()))
