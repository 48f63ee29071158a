"""Splits validated rows into `events` and `rejected`, and recombines them.

Together the two tables hold every row that was read. So when a late file arrives, deduplication and bot detection can
run again on its day without the earlier files, which may have been archived.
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
    """Add `verdict`, which is null for an accepted row and `<reason>-<crawler>` for a rejected one."""
    crawler = F.coalesce(F.col("crawler").cast("string"), F.lit("unknown"))
    return rows.withColumn(VERDICT, F.concat("reason", F.lit("-"), crawler))


def as_rejected(rows: DataFrame) -> DataFrame:
    """Convert rejected rows that have a `verdict` to the columns of `rejected`."""
    reason, crawler = (F.substring_index(VERDICT, "-", side) for side in (1, -1))
    return rows.withColumns({"reason": reason, "crawler": crawler.try_cast("boolean")}).select(
        "reason",
        F.concat_ws(":", "file", "line").alias("source"),
        F.to_json(F.struct(*_RAW.names), _EXACT_TIMES).alias("raw"),
        *SOURCE_COLUMNS.names,
        "day",
    )


def unpacked(rejected: DataFrame) -> DataFrame:
    """Return the rows of `rejected` with the JSON in `raw` expanded into the columns of an event."""
    fields = F.from_json("raw", spark_schema(_RAW), _EXACT_TIMES)
    return rejected.withColumn("raw", fields).select("raw.*", *SOURCE_COLUMNS.names, "day", "reason")


def with_rejected(events: DataFrame, rejected: DataFrame) -> DataFrame:
    """Return the union of accepted and rejected rows, with the event columns, `crawler` and `reason`."""
    accepted = events.withColumns({"crawler": F.lit(False), "reason": F.lit(None).cast("string")})
    return accepted.unionByName(unpacked(rejected))


def before_deduplication(events: DataFrame, rejected: DataFrame) -> DataFrame:
    """Return the rows as they were before deduplication and bot detection."""
    own_fault = F.when(~F.col("reason").isin(DUPLICATE, BOT), F.col("reason"))
    return with_rejected(events, rejected).withColumn("reason", own_fault)
