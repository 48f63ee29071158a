"""Turns judged rows into `events` and `rejected`, and back.

Between them the two tables hold every row that was read. So a day can be judged again, when a late file
comes, without the earlier files, which may have been archived since.
"""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.logs.judging import BOT, DUPLICATE
from intentcast.schemas import EVENT_FIELDS, ORIGIN
from intentcast.spark import spark_schema

_RAW = pa.schema([*EVENT_FIELDS, ("crawler", pa.bool_())])
_EXACT_TIMES = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"}


def as_events(rows: DataFrame) -> DataFrame:
    return rows.where(F.col("reason").isNull())


def as_rejected(rows: DataFrame) -> DataFrame:
    return rows.where(F.col("reason").isNotNull()).select(
        "reason",
        F.concat_ws(":", "file", "line").alias("source"),
        F.to_json(F.struct(*_RAW.names), _EXACT_TIMES).alias("raw"),
        *ORIGIN.names,
        "day",
    )


def unpacked(rejected: DataFrame) -> DataFrame:
    fields = F.from_json("raw", spark_schema(_RAW), _EXACT_TIMES)
    return rejected.withColumn("raw", fields).select("raw.*", *ORIGIN.names, "day", "reason")


def as_judged(events: DataFrame, rejected: DataFrame) -> DataFrame:
    accepted = events.withColumns({"crawler": F.lit(False), "reason": F.lit(None).cast("string")})
    return accepted.unionByName(unpacked(rejected))


def as_unjudged(events: DataFrame, rejected: DataFrame) -> DataFrame:
    """The rows as they were before duplicates and bots were rejected."""
    own_fault = F.when(~F.col("reason").isin(DUPLICATE, BOT), F.col("reason"))
    return as_judged(events, rejected).withColumn("reason", own_fault)
