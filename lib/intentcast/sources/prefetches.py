"""Detects prefetches in an access log: requests that a browser made before a click that may never have come."""

from collections.abc import Iterable

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.sources.pages import page_of

PREFETCH = "prefetch"

_ANNOUNCED = r'(?:^|[\s"])(?:purpose=)?prefetch(?:=[1-9]|[;"\s]|$)'
_BURST_SECONDS = 1


def is_announced_prefetch(fields: Column) -> Column:
    """Return whether the fields after the agent hold a `Sec-Purpose: prefetch` header, or `prefetch=1`."""
    return fields.contains("prefetch") & fields.rlike(_ANNOUNCED)


def is_next_js(lines: Iterable[str]) -> bool:
    """Return whether these lines of a log are from a site that is built with Next.js."""
    return any("_rsc=" in line or "/_next/" in line for line in lines)


def with_guessed_prefetches(requests: DataFrame) -> DataFrame:
    """Set `prefetch` on Next.js's prefetches, in requests with `file`, `visitor`, `time`, `url`, `path` and `referrer`.

    Next.js adds `_rsc` to a prefetch and to a click alike. But prefetches come within a second of the page that
    links to them, or of each other. And the value of `_rsc` is a hash of headers, which a page's later prefetches
    share and its clicks do not.
    """
    marked = requests.withColumn("rsc", F.nullif(F.regexp_extract("url", r"[?&]_rsc=([^&]*)", 1), F.lit("")))
    by_router = F.col("rsc").isNotNull()
    open_page = F.when(by_router, page_of(F.col("referrer"))).otherwise(F.col("path"))

    on_page = Window.partitionBy("file", "visitor", "open_page")
    around = on_page.orderBy(F.unix_seconds("time")).rangeBetween(-_BURST_SECONDS, _BURST_SECONDS)
    in_burst = F.min("path").over(around) != F.max("path").over(around)
    same_headers = Window.partitionBy("file", "visitor", "open_page", "rsc")
    return (
        marked.withColumn("open_page", open_page)
        .withColumn("in_burst", in_burst)
        .withColumn("prefetch", F.col("prefetch") | (by_router & F.max("in_burst").over(same_headers)))
        .select(*requests.columns)
    )
