"""Access logs in the W3C extended format, as CloudFront and IIS write them: a `#Fields:` line names the columns."""

from collections.abc import Callable, Sequence
from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.sources.formats.requests import Server, access_log_format, as_requests, first_address, named_cookie
from intentcast.sources.prefetches import is_announced_prefetch

_HEADER = "#Fields:"
_NEEDED = ("date", "time", "c-ip", "cs-method", "cs-uri-stem", "sc-status", "cs(User-Agent)")
# IIS lets a site name its custom fields, so a header has its usual spellings.
_FIELDS = {
    "date": ("date",),
    "time": ("time",),
    "address": ("c-ip",),
    "forwarded_for": ("x-forwarded-for", "cs(x-forwarded-for)"),
    "method": ("cs-method",),
    "stem": ("cs-uri-stem",),
    "query": ("cs-uri-query",),
    "status": ("sc-status",),
    "referrer": ("cs(referer)",),
    "agent": ("cs(user-agent)",),
    "cookies": ("cs(cookie)",),
    "purpose": ("sec-purpose", "cs(sec-purpose)"),
}
_WITH_FIELDS = f"whose #Fields line has {', '.join(_NEEDED)}"

_Decoder = Callable[[Column], Column]


def _parse(separator: str, url: _Decoder, header: _Decoder, lines: DataFrame, logs: Logs) -> DataFrame:
    """Parse lines whose fields have this `separator`. `url` and `header` undo the log's escaping in such fields."""
    time = F.concat("date", F.lit(" "), "time", F.lit("Z"))
    return as_requests(
        _with_fields(lines, separator),
        address=F.col("address"),
        forwarded_for=first_address(header(F.col("forwarded_for"))),
        time=F.when(F.col("date").rlike(r"^\d{4}-\d\d-\d\d$"), time).try_cast("timestamp"),
        status=F.when(F.col("address").isNotNull(), F.col("status")).try_cast("int"),
        method=F.col("method"),
        target=F.when(F.col("stem").startswith("/"), url(F.concat_ws("?", "stem", "query"))),
        referrer=url(F.col("referrer")),
        agent=header(F.col("agent")),
        cookie=named_cookie(header(F.col("cookies")), logs),
        prefetch=is_announced_prefetch(F.coalesce("purpose", F.lit(""))),
    )


def _with_fields(lines: DataFrame, separator: str) -> DataFrame:
    """Add the `_FIELDS` to each line, by the last `#Fields:` line above it. They are null if it has another width."""
    # Files that were joined have byte-order marks inside.
    lines = lines.withColumn("text", F.btrim("text", F.lit("\ufeff \r")))
    is_directive = F.coalesce(F.col("text").startswith("#"), F.lit(False))
    # IIS writes a new header in the same file whenever the choice of fields changes.
    names = F.regexp_extract_all(F.lower(F.substr("text", F.lit(len(_HEADER) + 1))), F.lit(r"\S++"), 0)
    headers = lines.where(F.col("text").startswith(_HEADER)).select(
        F.col("file").alias("header_file"),
        F.col("line").alias("header_line"),
        F.lead("line").over(Window.partitionBy("file").orderBy("line")).alias("next_header"),
        F.size(names).alias("width"),
        *(_place(names, spellings).alias(f"place_of_{key}") for key, spellings in _FIELDS.items()),
    )
    is_below = (F.col("line") > F.col("header_line")) & F.coalesce(F.col("line") < F.col("next_header"), F.lit(True))
    rows = (
        lines.where(~is_directive)
        .join(F.broadcast(headers), (F.col("file") == F.col("header_file")) & is_below, "left")
        .withColumn("values", F.split("text", separator))
    )
    fits = F.size("values") == F.col("width")
    values = {key: F.when(fits, F.get("values", F.col(f"place_of_{key}"))) for key in _FIELDS}
    return rows.withColumns({key: F.nullif(value, F.lit("-")) for key, value in values.items()})


def _place(names: Column, spellings: Sequence[str]) -> Column:
    """Return the index of a field among a header's names, or -1."""
    return F.greatest(F.lit(0), *(F.array_position(names, name) for name in spellings)).cast("int") - 1


def _recognises(by_tabs: bool, lines: Sequence[str]) -> bool:
    header = next((line.lower().split() for line in lines if line.startswith(_HEADER)), [])
    rows = [line for line in lines if not line.startswith("#")]
    has_tabs = any("\t" in row for row in rows) if rows else "x-edge-location" in header
    return has_tabs == by_tabs and all(name.lower() in header for name in _NEEDED)


def _encoded_once(text: Column) -> Column:
    """Undo CloudFront's second round of percent-encoding, by which a space is `%2520`."""
    return F.regexp_replace(text, "%25(?=[0-9A-Fa-f]{2})", "%")


def _decoded(text: Column) -> Column:
    return F.coalesce(F.try_url_decode(F.replace(_encoded_once(text), F.lit("+"), F.lit("%2B"))), text)


CLOUDFRONT = access_log_format(
    Server(
        partial(_parse, "\t", _encoded_once, _decoded),
        partial(_recognises, True),
        description=f"a CloudFront standard log {_WITH_FIELDS}",
        fix_for_proxy="Log x-forwarded-for, or log cookies and set cookie under [logs].",
    )
)
IIS = access_log_format(
    Server(
        partial(_parse, " ", lambda text: text, lambda text: F.translate(text, "+", " ")),
        partial(_recognises, False),
        description=f"an IIS log in the W3C format {_WITH_FIELDS}",
        fix_for_proxy="Add the custom field X-Forwarded-For, or log cs(Cookie) and set cookie under [logs].",
    )
)
