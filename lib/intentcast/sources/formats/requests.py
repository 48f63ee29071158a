"""Turns the requests of any access log into events. The client's IP address goes no further than this module."""

import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import islice

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.schemas import TIME, texts
from intentcast.sources.agents import unless_a_library
from intentcast.sources.channels import channel_of, medium_in
from intentcast.sources.cleaning import tidy
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.pages import page_of
from intentcast.sources.prefetches import PREFETCH, is_next_js, with_guessed_prefetches
from intentcast.sources.reading.lines import numbered_lines, read_lines
from intentcast.sources.rows import UNREADABLE, as_rows, line_order
from intentcast.spark import conformed, first_text, union

NOT_A_PAGE = "not_a_page"

_REQUEST = pa.schema(
    {"file": pa.string(), "line": pa.int64(), "time": TIME, "status": pa.int32(), "prefetch": pa.bool_()}
    | texts("problem", "address", "forwarded_for", "method", "target", "referrer", "agent", "cookie")
)

_PRIVATE = (
    r"(?i)^(?:::ffff:)?(?:10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
    r"|^(?:::1$|f[cd]..:|fe80:|unix:)"
)
_ASSET = (
    r"\.(?:css|m?js|map|json|xml|txt|rss|webmanifest|wasm|png|jpe?g|gif|webp|avif|svg|ico|bmp"
    r"|woff2?|[ot]tf|eot|mp[34]|webm|ogg|mov|m3u8|pdf|zip|gz|axd)$|^/(?:static|assets|_next|_nuxt)/"
)
_FOR_PROGRAMS = r"^/(?:api|graphql|wp-json|\.well-known|healthz|readyz|livez)(?:/|$)"
_SUBMITS = ("POST", "PUT", "PATCH", "DELETE")
_FIRST_LINES = 2_000
_LINES_TO_RECOGNISE = 200
_DOCKER_JSON = '{"log":'


@dataclass(frozen=True)
class Server:
    """How a web server, a load balancer or a CDN writes its access log."""

    parse: Callable[[DataFrame, Logs], DataFrame]
    """Turns lines into the result of `as_requests`."""
    recognises: Callable[[Sequence[str]], bool]
    """Whether a file that starts with these lines is such a log."""
    description: str
    """What a file must be, to complete the sentence "This file is not ..."."""
    fix_for_proxy: str
    """What to do if the log has a proxy's address in place of the client's."""
    logs_every_header: bool = False
    """Whether every prefetch is announced in the log, so that none has to be guessed."""


def access_log_format(server: Server) -> Format:
    """Return the log format that reads a server's access logs."""
    return Format(
        partial(_read, server),
        lambda file: server.recognises(_first_lines(file, _LINES_TO_RECOGNISE)),
        EventMapping(page_views=("page_view",), carts=(), outcome_events=()),
        warnings=partial(_warnings, server),
    )


def as_requests(lines: DataFrame, **fields: Column) -> DataFrame:
    """Select the columns of a request. `target` is the path with its query, and `status` is null if unreadable."""
    origin = {name: F.col(name) for name in ("file", "line", "problem")}
    return lines.select(conformed(_REQUEST, origin | fields))


def _first_lines(file: LogFile, most: int = _FIRST_LINES) -> list[str]:
    """Return the first lines of a text file. Raise for a table, which has none."""
    if file.is_parquet and not file.table:
        return []
    return [text for _, text, _ in islice(numbered_lines(file.uri, file.encoding), most) if text]


def unwrapped(text: Column) -> Column:
    """Return the line that Docker's `json-file` driver has wrapped, or else the text itself."""
    return F.when(text.startswith(_DOCKER_JSON), F.replace(F.get_json_object(text, "$.log"), F.lit("\n"))).otherwise(
        text
    )


def with_groups(lines: DataFrame, text: Column, pattern: str, names: Sequence[str]) -> DataFrame:
    """Add a column for each group of a pattern for the whole `text`. Where it does not match, they are empty."""
    # One match extracts every field. They are joined by a newline, which no line contains.
    joined = "\n".join(f"${group + 1}" for group in range(len(names)))
    split = lines.withColumn("fields", F.split(F.regexp_replace(text, f"{pattern}|^.*$", joined), "\n"))
    return split.withColumns({name: F.get("fields", place) for place, name in enumerate(names)})


def target_of(request: Column) -> Column:
    """Return the path and query of a request line such as `GET /hat?size=9 HTTP/1.1`, or an empty text."""
    target = F.regexp_extract(request, r"(?s)^[A-Z]++ (?:https?://[^/ ]*+)?(/.*?)(?: HTTP/[\d.]+)?$", 1)
    # The servers escape bytes that a browser would have sent as %XX.
    for escape, plain in {r"\\\\": "%5C", r'\\"': "%22", r"\\x": "%"}.items():
        target = F.regexp_replace(target, escape, plain)
    return target


def first_address(header: Column) -> Column:
    """Return the first address of an X-Forwarded-For header, without the port that some proxies add."""
    first = tidy(F.substring_index(header, ",", 1))
    return F.regexp_replace(first, r"^([\d.]++):\d++$|^\[([^\]]++)\](?::\d++)?$", "$1$2")


def named_cookie(header: Column, logs: Logs) -> Column:
    """Return the value of the cookie that [logs] names, from a text that holds `name=value`."""
    if logs.cookie is None:
        return F.lit(None)
    if isinstance(logs.cookie, int):
        raise UserError(f"cookie = {logs.cookie} under [logs] is a position. For this format, give the cookie's name.")
    cookie = rf'(?:^|[\s";]){re.escape(logs.cookie)}=(?:\\"|\\x22|"(?=[^\s";]++"))?(?!-(?:[\s";]|$))([^\s";\\]++)'
    return tidy(F.regexp_extract(header, cookie, 1))


def rotated_identity(file: LogFile, without_address: Callable[[str], str]) -> str:
    """Return an identity that is unchanged when the file is rotated, compressed or grows, based on its first line."""
    if not (first := _first_lines(file, 1)):
        return file.name
    # Two servers' logs can start with the same health check, so the name without its rotation suffix is hashed too.
    log = re.sub(r"(?:[-_]\d{4}-?\d\d-?\d\d[^/.]*)?(?:\.[^/]*)?$", "", file.name, count=1)
    # The identity is stored, and a hash of an IP address can be reversed by brute force, so the address is left out.
    return sha256(f"{log}\n{without_address(first[0])}".encode()).hexdigest()[:32]


def _read(server: Server, spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    # Guessing prefetches needs a shuffle, so it is done only for the logs of Next.js sites.
    groups: dict[bool, list[LogFile]] = {}
    for file in files:
        lines = _first_lines(file)
        if file.is_parquet or (lines and not server.recognises(lines)):
            raise UserError(
                f"{file.name} is not {server.description}.\n"
                'Log in that format, narrow path under [logs] (as in "logs/access.log*"), or change format.'
            )
        groups.setdefault(is_next_js(lines) and not server.logs_every_header, []).append(file)
    columns = {
        # Both groups of files must share one hash key, which is random if the settings have none.
        "visitor": _visitor(logs),
        # Without a host in front, the path //a/b would be taken for the page /b of the host a.
        "url": F.concat(F.lit("//host"), F.nullif("target", F.lit(""))),
    }
    parts = []
    for guesses, group in groups.items():
        part = server.parse(read_lines(spark, group), logs).withColumns(columns).drop("address", "forwarded_for")
        part = part.withColumn("path", page_of(F.col("url")))
        parts.append(with_guessed_prefetches(part) if guesses else part)
    return _events(union(parts))


def _events(requests: DataFrame) -> DataFrame:
    method, status, path = F.col("method"), F.col("status"), F.col("path")
    fetched = (method == "GET") & ~path.rlike(_FOR_PROGRAMS)
    # The client resubmits a form after 307 and 308, so those requests had no effect.
    submitted = method.isin(*_SUBMITS) & (status.between(200, 299) | status.isin(302, 303))
    # Replacing its numbers by `*` gives an action one event name, which the settings can list as a cart.
    action = F.regexp_replace(path, r"(?<=/)\d++(?=/|$)", "*")
    event = (
        F.when(fetched & status.isin(200, 304), "page_view")
        .when(fetched & status.isin(302, 303, 307), F.concat(F.lit("REDIRECT "), action))
        .when(submitted, F.concat_ws(" ", method, action))
    )
    problem = (
        F.when(status.isNull(), UNREADABLE)
        .when(F.col("time").isNull(), "bad_time")
        .when(status >= 400, "failed_request")
        .when((method == "GET") & path.rlike(_ASSET), "asset")
        .when(F.col("prefetch"), PREFETCH)
        .when(event.isNull(), F.when(status.between(300, 399), "redirect").otherwise(NOT_A_PAGE))
    )
    # A server may report an order with the buyer's cookie. Its HTTP library must not mark the buyer as a crawler.
    for_a_visitor = submitted & F.col("cookie").isNotNull()
    return as_rows(
        requests,
        problem,
        visitor_id=F.when(status.isNotNull(), F.col("visitor")),
        time=F.col("time"),
        event=F.when(path.isNotNull(), event),
        page=F.col("url"),
        channel=channel_of(medium_in(F.col("url")), F.col("url")),
        agent=F.when(for_a_visitor, unless_a_library(F.col("agent"))).otherwise(F.col("agent")),
        # Most logs have only whole seconds, so the line order breaks ties.
        tie_break=line_order(),
    )


def _visitor(logs: Logs) -> Column:
    key = logs.hash_key.get_secret_value() if logs.hash_key else secrets.token_hex()
    # Spark shows a query's literals in its plans, so it is given a digest and not the configured secret.
    keyed = F.concat_ws("\n", F.lit(sha256(key.encode()).hexdigest()), _client(logs), "agent")
    return F.coalesce("cookie", F.substring(F.sha2(keyed, 256), 1, 32))


def _client(logs: Logs) -> Column:
    """Return the first address of X-Forwarded-For for a proxied request, and otherwise the request's own address."""
    address = F.col("address")
    proxied = address.rlike(_PRIVATE) if logs.behind_proxy is None else F.lit(logs.behind_proxy)
    return first_text(F.when(proxied, F.col("forwarded_for")), address)


def _warnings(server: Server, spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> list[str]:
    """Warn if the first requests of the largest file all come from private addresses with no X-Forwarded-For."""
    lines = read_lines(spark, [max(files, key=lambda file: file.size)]).limit(_FIRST_LINES)
    is_hidden = F.col("address").rlike(_PRIVATE) & (F.coalesce("forwarded_for", F.lit("")) == "")
    all_hidden = server.parse(lines, logs).agg(F.bool_and(F.when(F.col("status").isNotNull(), is_hidden)))
    if not all_hidden.collect()[0][0]:
        return []
    return [
        "The requests come from private addresses, such as a load balancer's, so people with the same browser "
        f"are one visitor. {server.fix_for_proxy}"
    ]
