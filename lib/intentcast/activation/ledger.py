"""Builds the rows of `EXPORTED`: each member's line in a destination's file, and the removals."""

from collections import Counter
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.activation import files
from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.files import ExportedFile, csv_line
from intentcast.activation.ranking import file_order
from intentcast.activation.reach import left_out
from intentcast.config.site import Site

_KEY = ["destination", "segment", "key"]


def row_for(site: Site, name: str) -> Column:
    """Return a member's row for destination `name`. It holds hashed contact details, and only if it is to be sent."""
    destination, settings = DESTINATIONS[name], site.export
    why = left_out(destination, settings)
    line, removal = (
        F.when(why.isNull(), csv_line(c(settings).values())) for c in (destination.cells, destination.removal)
    )
    return F.struct(
        F.lit(name).alias("destination"),
        (line if destination.by_contact else F.coalesce("visitor_id", "person_id")).alias("key"),
        line.alias("line"),
        removal.alias("removal"),
        F.when(F.lit(destination.by_score), file_order(site)).alias("score"),
        why.alias("left_out"),
    )


def count_people(site: Site, rows: DataFrame, sent: list[ExportedFile]) -> None:
    """Set `people`, `left_out` and `needed` on each of `sent`, from `rows`.

    A person counts as sent if any of their devices is. Two customers with the same details count once.
    """
    people = rows.groupBy("destination", "segment", "person_id").agg(
        F.min(F.coalesce("left_out", F.lit(""))).alias("why"), F.min("line").alias("line")
    )
    counted = people.groupBy("destination", "segment", "why").agg(F.count("*"), F.count_distinct("line")).collect()
    for one in sent:
        own = {why: counts for destination, segment, why, *counts in counted if (destination, segment) == one.key}
        one.people = own.pop("", [0, 0])[1]
        one.left_out = dict(Counter({why: counts[0] for why, counts in sorted(own.items())}).most_common())
        segment = site.all_segments.get(one.segment)
        least = max(DESTINATIONS[one.destination].fewest, (segment and segment.min_size) or 0)
        one.needed = least if one.people < least else 0


def on_platforms(day: date, exported: DataFrame, before: list[ExportedFile]) -> DataFrame:
    """Return the `exported` rows of the files `before` that a destination may hold on the night of `day`."""
    # This night's earlier file may never have been uploaded, so its removals are repeated.
    return exported.where(files.of(before) & (~F.col("removed") | (F.col("day") == day)))


def removals(site: Site, day: date, listed: DataFrame, rows: DataFrame) -> DataFrame:
    """Return the earlier `rows` that are not `listed` now, as removals for `day`."""
    removal = F.col("removal")
    # A device's removal line is built again, since the settings may have added a column to the file.
    for name, destination in DESTINATIONS.items():
        if not destination.by_contact:
            rebuilt = csv_line(destination.removal(site.export).values())
            removal = F.when(F.col("destination") == name, rebuilt).otherwise(removal)
    return rows.join(listed, _KEY, "anti").withColumns({"removal": removal, "removed": F.lit(True), "day": F.lit(day)})
