"""The rows of `EXPORTED`: what each member is in a destination's file, and who is to be removed from it."""

from collections import Counter
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.audiences import files
from intentcast.audiences.destinations import DESTINATIONS
from intentcast.audiences.files import Sent, csv_line
from intentcast.audiences.reach import left_out
from intentcast.config.site import Site

_KEY = ["destination", "segment", "key"]


def row_for(site: Site, name: str) -> Column:
    """Contact details go no further than this: a row keeps their hashes, and only if it is to be sent."""
    destination, settings = DESTINATIONS[name], site.export
    why = left_out(destination, site.segments, settings)
    line, removal = (
        F.when(why.isNull(), csv_line(c(settings).values())) for c in (destination.cells, destination.removal)
    )
    return F.struct(
        F.lit(name).alias("destination"),
        (line if destination.by_contact else F.col("visitor_id")).alias("key"),
        line.alias("line"),
        removal.alias("removal"),
        why.alias("left_out"),
    )


def count_people(site: Site, rows: DataFrame, sent: list[Sent]) -> None:
    """A person counts as sent if any of their devices is. Two customers with the same details are one to a platform."""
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


def removals(site: Site, day: date, listed: DataFrame, exported: DataFrame, before: list[Sent]) -> DataFrame:
    """The rows of the files `before`, among those `exported`, that are not `listed` now."""
    # Nobody knows whether this night's earlier file was uploaded, so what it was to remove is still to be removed.
    rows = exported.where(files.of(before) & (~F.col("removed") | (F.col("day") == day)))
    removal = F.col("removal")
    # A device's row is written anew, since the settings may have given the file another column.
    for name in {one.destination for one in before if not DESTINATIONS[one.destination].by_contact}:
        anew = csv_line(DESTINATIONS[name].removal(site.export).values())
        removal = F.when(F.col("destination") == name, anew).otherwise(removal)
    return rows.join(listed, _KEY, "anti").withColumns({"removal": removal, "removed": F.lit(True), "day": F.lit(day)})
