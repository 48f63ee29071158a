"""Sessions from 10 million events, beside Spark's `session_window` and beside the floor."""

from datetime import date, timedelta
from functools import partial

from pyspark.sql import functions as F

from intentcast.sessions.sessionize import session_id, sessions_of
from intentcast.sources.event_types import is_purchase
from intentcast.sources.formats.ga4 import FORMAT
from intentcast.spark import conformed
from intentcast.storage.tables import EVENTS, SESSIONS
from intentcast.synthetic.clicks import clicks
from intentcast.synthetic.exports import ga4_events
from intentcast.synthetic.shop import Shop
from intentcast.synthetic.visits import visits
from tests.benchmarks import sites
from tests.benchmarks.measuring import Result, medians, seconds

SHOP = Shop(date(2025, 1, 1), days=30, events=10_000_000)
MERGE_EARLY = "spark.sql.streaming.sessionWindow.merge.sessions.in.local.partition"


def write_events(spark, folder):
    """As the `events` table has them: by day, and in each day by visitor."""
    time = F.timestamp_micros("event_timestamp")
    fields = {
        "visitor_id": F.col("user_pseudo_id"),
        "time": time,
        "event": F.col("event_name"),
        "offline": F.lit(False),
    }
    rows = ga4_events(clicks(visits(spark, SHOP), SHOP), SHOP).select(
        *conformed(EVENTS.columns, fields), F.to_date(time).alias("day")
    )
    rows.repartition("day").sortWithinPartitions("day", "visitor_id", "time").write.mode("overwrite").partitionBy(
        "day"
    ).parquet(str(folder))


def by_session_window(events):
    sessions = events.groupBy("visitor_id", F.session_window("time", "30 minutes")).agg(
        F.min("time").alias("started_at"),
        F.max("time").alias("ended_at"),
        F.count("*").alias("event_count"),
        F.count_if(F.col("event") == "page_view").alias("page_views"),
        F.max(F.col("event") == "purchase").alias("purchased"),
        F.min("day").alias("day"),
    )
    return sessions.withColumn("given_session", F.lit(None).cast("string")).withColumn(
        "session_id", session_id(F.col("started_at"))
    )


def measure(work, repeats):
    spark, source, columns = sites.spark(), work / "events", [*SESSIONS.columns.names, "day"]
    if not (source / "_SUCCESS").exists():
        write_events(spark, source)

    def timed(name, transform, merge_early=False):
        spark.conf.set(MERGE_EARLY, merge_early)
        return seconds(
            lambda: transform(spark.read.parquet(str(source))).write.mode("overwrite").parquet(str(work / name))
        )

    def ours(events):
        marked = events.withColumn("is_purchase", is_purchase(FORMAT.mapping))
        return sessions_of(marked, FORMAT.mapping, timedelta(minutes=30), "UTC").select(columns)

    def peer(events):
        return by_session_window(events).select(columns)

    def floor(events):
        return (
            events.select("visitor_id", "time", "event")
            .repartition("visitor_id")
            .sortWithinPartitions("visitor_id", "time")
        )

    took = medians(
        repeats,
        warm_up=True,
        ours=partial(timed, "ours", ours),
        session_window=partial(timed, "peer", peer),
        session_window_merging_early=partial(timed, "peer", peer, True),
        floor=partial(timed, "floor", floor),
    )
    digest = [F.count("*"), F.sum("event_count"), F.bit_xor(F.xxhash64(*columns))]
    found, expected = (spark.read.parquet(str(work / name)).agg(*digest).collect()[0] for name in ("ours", "peer"))
    assert found == expected
    assert found[1] == spark.read.parquet(str(work / "floor")).count() > 0.98 * SHOP.events

    window = min(took["session_window"], took["session_window_merging_early"])
    return [
        Result("Sessions, beside session_window", took["ours"], window, "s", 1.3, True),
        Result("Sessions, beside the floor", took["ours"], took["floor"], "s", 1.5, False),
    ]
