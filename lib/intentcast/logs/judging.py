"""Rejects the rows that only the rest of their day can show up: duplicates and bots."""

from collections.abc import Collection

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from intentcast.config.site import Sessions
from intentcast.logs.owner import USER_MARK, event_owner
from intentcast.schemas import EVENT_FIELDS

DUPLICATE = "duplicate"
BOT = "bot"

_SAME_EVENT = ("time", "event", "page", "item")
_ROWS_A_PIECE = 400_000


def judge(rows: DataFrame, settings: Sessions, with_event_ids: bool, day_sizes: Collection[int] = ()) -> DataFrame:
    """Fill in `reason` for duplicates and bots. `day_sizes`, in rows, decides only how the work is divided."""
    sound = F.col("reason").isNull()
    has_id = F.col("event_id").isNotNull()
    # Which copy is kept must not depend on the order in which the files came.
    copies = [F.col(name).asc_nulls_last() for name in (*EVENT_FIELDS.names, "crawler", "file", "line")]

    # A faulty row counts for nobody, and a flood of them must not all go to one task.
    alone = F.concat_ws(" ", F.lit(2 * USER_MARK), "line", "file_key")
    judged = rows.withColumn("owner", F.when(sound, event_owner()).otherwise(alone))
    if with_event_ids:
        same_id = Window.partitionBy("day", "event_id").orderBy(*copies)
        repeated = F.row_number().over(same_id) > 1
        with_id = judged.where(sound & has_id).withColumn("reason", F.when(repeated, DUPLICATE))
        judged = with_id.unionByName(judged.where(~(sound & has_id)))

    # Each piece of a day becomes one file. The owner comes first, since Spark sorts fastest on a key that seldom ties.
    pieces, tasks = (1 + total(day_sizes or [0]) // _ROWS_A_PIECE for total in (max, sum))
    that_day = Window.partitionBy("owner", "day", "piece")
    in_order = that_day.orderBy(*_SAME_EVENT, has_id, *copies)
    event = F.struct(*_SAME_EVENT)
    judged = (
        judged.withColumn("piece", F.pmod(F.xxhash64("owner"), F.lit(pieces)))
        .repartition(2 * tasks, "day", "piece")
        .withColumns({"same": event == F.lag(event).over(in_order), "before": F.lag("time").over(in_order)})
        .withColumn("reason", F.coalesce("reason", F.when(F.col("same") & ~has_id, DUPLICATE)))
    )
    if settings.bots:
        is_bot = _is_bot(settings, that_day) & ~F.col("offline")
        judged = judged.withColumn("reason", F.coalesce("reason", F.when(is_bot, BOT)))
    return judged.select(*rows.columns)


def _is_bot(settings: Sessions, that_day: WindowSpec) -> Column:
    online = ~F.col("offline")
    minute, minute_before = (F.floor(F.unix_seconds(name) / 60) for name in ("time", "before"))
    events = F.count_if(online & F.col("reason").isNull()).over(that_day)
    minutes = F.count_if(~minute.eqNullSafe(minute_before)).over(that_day)
    return F.max("crawler").over(that_day) | (events > settings.bot_events) | (minutes > settings.bot_minutes)
