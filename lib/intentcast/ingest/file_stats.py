"""Summarises what each file holds. What is collected grows with the files and days, not with their rows."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.ingest.feed_checks import UNREADABLE_REASONS
from intentcast.schemas import EVENT_FIELDS, UNDATED
from intentcast.sources.products import PRODUCT_COLUMNS
from intentcast.sources.rows import FATAL_PROBLEMS, NOT_UTF8, garbled
from intentcast.storage.manifest import Manifest, Part

_WORDED = ("page", "item", "item_name", "category", "country", "channel")
# The hash skips these where they are null, so a column that is added here leaves stored checksums valid.
_SPARSE = ("basket", *PRODUCT_COLUMNS)
# Any large log has a few requests with arbitrary bytes.
_GARBLED_SHARE = 0.001


@dataclass(frozen=True)
class FileStats:
    holds: dict[str, dict[date, Part]]
    """By the `source` of the rows, which names their file."""
    has_agents: bool
    garbled: set[str]
    """The sources in which many rows have bytes that their encoding lacks, as when that is the wrong one."""


def file_stats(rows: DataFrame) -> FileStats:
    """What each file holds. Raises if one of them has a problem that stops the run."""
    # A sum does not depend on the order of the rows, so a file that is only sorted anew has not changed.
    fields = [name for name in (*EVENT_FIELDS.names, "agent", "reason") if name not in _SPARSE]
    content = F.xxhash64(*(F.struct(F.col(name).isNull(), name) for name in fields), *_SPARSE)
    is_refused = F.col("reason").isin(*FATAL_PROBLEMS)
    is_garbled = F.when(F.col("reason").isNull(), garbled(*_WORDED)).otherwise(F.col("reason") == NOT_UTF8)
    parts = rows.groupBy("source", "day").agg(
        F.count("*").alias("rows"),
        F.sum(F.pmod(content, F.lit(2**31))).alias("checksum"),
        F.min(F.unix_seconds("time")).alias("first"),
        F.max(F.unix_seconds("time")).alias("last"),
        F.count("agent").alias("agents"),
        F.count_if(is_refused).alias("refused"),
        F.count_if(is_garbled).alias("garbled"),
    )
    holds: dict[str, dict[date, Part]] = defaultdict(dict)
    counted = parts.collect()
    if any(part.refused for part in counted):
        first = rows.where(is_refused).select("file", "line", "reason").orderBy("file", "line").head(1)[0]
        raise UserError(FATAL_PROBLEMS[first.reason].format(file=first.file, line=first.line))
    for part in counted:
        holds[part.source][part.day] = Part(
            rows=part.rows, checksum=part.checksum, first=part.first or 0, last=part.last or 0
        )
    misread = {part.source for part in counted if part.garbled > _GARBLED_SHARE * part.rows}
    return FileStats(holds, has_agents=any(part.agents for part in counted), garbled=misread)


def unreadable_example(rejected: DataFrame, manifest: Manifest, day: date) -> list[str]:
    """A sentence that names a row of the commonest fault among a day's files, if they have any."""
    keys = [key for key, entry in manifest.files.items() if day in entry.taken or set(entry.taken) == {UNDATED}]
    faulty = rejected.where(F.col("reason").isin(*UNREADABLE_REASONS) & F.col("file_key").isin(keys))
    commonest = faulty.groupBy("file", "reason").agg(F.count("*").alias("rows"), F.max("line").alias("line"))
    found = commonest.orderBy(F.desc("rows"), "file", "reason").limit(1).collect()
    return [f"For example, line {row.line} of {row.file} is {row.reason}." for row in found]


def commonest_events(events: DataFrame) -> list[str]:
    counted = events.groupBy("event").count().orderBy(F.desc("count"), "event").limit(20)
    return [f"{name} ({count:,})" for name, count in counted.collect()]
