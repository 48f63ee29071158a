"""Turns judged rows into `events` and `rejected`, and back.

Between them the two tables hold every row that was read. So a day can be judged again, when a late file
comes, without the earlier files, which may have been archived since.
"""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.ingest.bots import BOT
from intentcast.ingest.deduplicate import DUPLICATE
from intentcast.schemas import EVENT_FIELDS
from intentcast.spark import spark_schema
from intentcast.storage.tables import SOURCE_COLUMNS

VERDICT = "verdict"

_RAW = pa.schema([*EVENT_FIELDS, ("crawler", pa.bool_())])
_EXACT_TIMES = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"}


def with_verdict(rows: DataFrame) -> DataFrame:
    """Add `verdict`: null for an event, and otherwise all that a judged row has beyond an event's columns."""
    crawler = F.coalesce(F.col("crawler").cast("string"), F.lit("unknown"))
    return rows.withColumn(VERDICT, F.concat("reason", F.lit("-"), crawler))


def as_rejected(rows: DataFrame) -> DataFrame:
    """From rows with a `verdict`."""
    reason, crawler = (F.substring_index(VERDICT, "-", side) for side in (1, -1))
    return rows.withColumns({"reason": reason, "crawler": crawler.try_cast("boolean")}).select(
        "reason",
        F.concat_ws(":", "file", "line").alias("source"),
        F.to_json(F.struct(*_RAW.names), _EXACT_TIMES).alias("raw"),
        *SOURCE_COLUMNS.names,
        "day",
    )


def unpacked(rejected: DataFrame) -> DataFrame:
    fields = F.from_json("raw", spark_schema(_RAW), _EXACT_TIMES)
    return rejected.withColumn("raw", fields).select("raw.*", *SOURCE_COLUMNS.names, "day", "reason")


def as_judged(events: DataFrame, rejected: DataFrame) -> DataFrame:
    accepted = events.withColumns({"crawler": F.lit(False), "reason": F.lit(None).cast("string")})
    return accepted.unionByName(unpacked(rejected))


def as_unjudged(events: DataFrame, rejected: DataFrame) -> DataFrame:
    """The rows as they were before duplicates and bots were rejected."""
    own_fault = F.when(~F.col("reason").isin(DUPLICATE, BOT), F.col("reason"))
    return as_judged(events, rejected).withColumn("reason", own_fault)
