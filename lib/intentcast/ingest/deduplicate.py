"""Deduplicates each day's rows, and rejects its bots in the same shuffle."""

from collections.abc import Collection

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.site import Sessions
from intentcast.ingest.bots import BOT, is_bot
from intentcast.schemas import EVENT_FIELDS, USER_MARK
from intentcast.sources.owner import event_owner
from intentcast.sources.rows import line_order

DUPLICATE = "duplicate"

_SAME_EVENT = ("time", "event", "page", "item", "order_id", "value", "place_in_batch")
_ROWS_A_PIECE = 400_000


def deduplicate(
    rows: DataFrame,
    settings: Sessions,
    with_event_ids: bool,
    day_sizes: Collection[int] = (),
    pings: Collection[str] = (),
) -> DataFrame:
    """Fill in `reason` for duplicates and bots.

    The events named in `pings` count towards no limit. `day_sizes`, in rows, decides only how the work is divided.
    """
    is_valid = F.col("reason").isNull()
    has_id = F.col("event_id").isNotNull()
    # Which copy is kept must not depend on the order in which the files came.
    copies = [F.col(name).asc_nulls_last() for name in (*EVENT_FIELDS.names, "crawler", "file", "line")]

    # A faulty row counts for nobody, and a flood of them must not all go to one task.
    alone = F.concat_ws(" ", F.lit(2 * USER_MARK), "line", "file_key")
    checked = rows.withColumn("owner", F.when(is_valid, event_owner()).otherwise(alone))
    if with_event_ids:
        same_id = Window.partitionBy("day", "event_id").orderBy(*copies)
        repeated = F.row_number().over(same_id) > 1
        with_id = checked.where(is_valid & has_id).withColumn("reason", F.when(repeated, DUPLICATE))
        checked = with_id.unionByName(checked.where(~(is_valid & has_id)))

    # Each piece of a day becomes one file. The owner comes first, since Spark sorts fastest on a key that seldom ties.
    pieces, tasks = (1 + total(day_sizes or [0]) // _ROWS_A_PIECE for total in (max, sum))
    that_day = Window.partitionBy("owner", "day", "piece")
    in_order = that_day.orderBy(*_SAME_EVENT, has_id, *copies)
    event = F.struct(*_SAME_EVENT)
    acts = ~F.col("offline") & ~F.col("event").isin(*pings)
    earlier = in_order.rowsBetween(Window.unboundedPreceding, -1)
    acted_before = F.last(F.when(acts, F.col("time")), ignorenulls=True).over(earlier)
    checked = (
        checked.withColumn("piece", F.pmod(F.xxhash64("owner"), F.lit(pieces)))
        .repartition(2 * tasks, "day", "piece")
        # A line's number differs between two copies of a log, so only a tracker's own numbering tells events apart.
        .withColumn("place_in_batch", F.nullif("tie_break", line_order()))
        .withColumns({"same": event == F.lag(event).over(in_order), "acted_before": acted_before})
        .withColumn("reason", F.coalesce("reason", F.when(F.col("same") & ~has_id, DUPLICATE)))
    )
    if settings.bots:
        is_bots = is_bot(settings, acts, that_day) & ~F.col("offline")
        checked = checked.withColumn("reason", F.coalesce("reason", F.when(is_bots, BOT)))
    return checked.select(*rows.columns)
