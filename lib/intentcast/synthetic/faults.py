"""Adds the faults that real logs have and ingest must reject: duplicates, a bot and rows without a visitor."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.synthetic.shop import Dice, Shop

_BOT = 2**40
_BOT_PAGES = 2_400
_BOT_EVERY_DAYS = 30


def _bot(clicks: DataFrame, shop: Shop) -> DataFrame:
    crawl, page = F.floor(F.col("id") / _BOT_PAGES), F.col("id") % _BOT_PAGES
    crawls = len(range(1, shop.days, _BOT_EVERY_DAYS))
    return clicks.sparkSession.range(crawls * _BOT_PAGES).select(
        F.lit(_BOT).alias("device"),
        F.lit("page_view").alias("event"),
        F.lit("/search").alias("path"),
        (((1 + crawl * _BOT_EVERY_DAYS) * 86_400 + page * 2) * 1_000_000).alias("micros"),
    )


def with_faults(clicks: DataFrame, shop: Shop) -> DataFrame:
    """Return `clicks` with some rows duplicated, some visits without a device id, and a bot's page views."""
    blocks_cookies = Dice(shop, "person", "visit").chance("blocks cookies", 0.003)
    sent_twice = Dice(shop, "person", "micros", "event").chance("sent twice", 0.002)
    return (
        clicks.withColumn("device", F.when(~blocks_cookies, F.col("device")))
        .withColumn("copy", F.explode(F.sequence(F.lit(0), sent_twice.cast("int"))))
        .drop("copy")
        .unionByName(_bot(clicks, shop), allowMissingColumns=True)
    )
