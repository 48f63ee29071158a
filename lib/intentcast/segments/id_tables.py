"""Reads the segments' tables of ids, without the rows of forgotten people."""

from collections.abc import Mapping

from pyspark.sql import DataFrame

from intentcast.config.segments import Segment
from intentcast.config.site import Site
from intentcast.ingest.forgotten import RECORD, Eraser, Forgotten
from intentcast.run import Run
from intentcast.sources.ids import read_ids
from intentcast.storage.transaction import Transaction


def evaluated_segments(site: Site) -> dict[str, Segment]:
    """Return the segments that a night evaluates. The table of one that is turned off may be gone."""
    excluded = {name for one in site.all_segments.values() for name in one.exclude}
    return {name: one for name, one in site.all_segments.items() if one.enabled or name in excluded or not one.ids}


def read_id_tables(run: Run, transaction: Transaction, segments: Mapping[str, Segment]) -> dict[str, DataFrame]:
    """Return the rows of `read_ids` for each of these segments that has `ids`."""
    return {
        name: without_forgotten(run, read_ids(run.spark, one.ids, f"segments.{name}.ids", transaction.checkpoint))
        for name, one in segments.items()
        if one.ids
    }


def without_forgotten(run: Run, ids: DataFrame) -> DataFrame:
    """Drop the rows whose `visitor_id` or `user_id` was erased, since `forget` cannot change the user's own tables."""
    eraser = Eraser(run.warehouse.record(RECORD, Forgotten), run.warehouse.identity.hash_key)
    return ids.where(~eraser.has_their_ids())
