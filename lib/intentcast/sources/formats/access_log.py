"""Apache and nginx access logs in the "combined" format. The client's IP address never leaves this module."""

import json
import re
import secrets
from collections.abc import Sequence
from hashlib import sha256
from itertools import islice

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.agents import unless_a_library
from intentcast.sources.cleaning import tidy
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.pages import page_of
from intentcast.sources.prefetches import PREFETCH, is_announced_prefetch, is_next_js, with_guessed_prefetches
from intentcast.sources.reading.lines import numbered_lines, read_lines
from intentcast.sources.rows import UNREADABLE, as_rows, line_order
from intentcast.spark import first_text, union

# These patterns must work in Python and Java. Quantifiers are possessive, or a long line would overflow Java's stack.
_QUOTED = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
_VHOST = r"(?:[^\s,]++ (?!- ))?"
_PROXIES = r"(?:, ?[^\s,]++)*+"
_ADDRESS = r"(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:.]*+)"
# A container runtime or syslog adds its own prefix, so the client is the address before the dash.
_PREFIX = rf'(?:[^"]{{0,300}}?(?<!\S)(?<!, )(?={_ADDRESS}{_PROXIES} - )|{_VHOST})'
_CLIENT = rf"([^\s,]++){_PROXIES} \S++ .{{1,256}}?"
_LINE = (
    rf'(?s)^\s*+{_PREFIX}{_CLIENT} \[([^\[\]]{{1,40}})\] "({_QUOTED})" (\d\d\d) \S++ '
    rf'"({_QUOTED})" "({_QUOTED})"((?:[^"]++|"{_QUOTED}")*+)$'
)
_FIELDS = ("address", "time", "request", "status", "referrer", "agent", "rest")
_DOCKER_JSON = '{"log":'

_PRIVATE = (
    r"(?i)^(?:::ffff:)?(?:10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
    r"|^(?:::1$|f[cd]..:|fe80:|unix:)"
)
# Matches a field that holds only IP addresses. Upstream servers' addresses have a port, so they do not match.
_FORWARDED = rf'(?i)(?:"|\b(?:xff|(?:http_)?x.forwarded.for)="?)({_ADDRESS})(?:, ?[^\s,"]++)*+(?:["\s]|$)'

_ASSET = (
    r"\.(?:css|m?js|map|json|xml|txt|rss|webmanifest|wasm|png|jpe?g|gif|webp|avif|svg|ico|bmp"
    r"|woff2?|[ot]tf|eot|mp[34]|webm|ogg|mov|m3u8|pdf|zip|gz)$|^/(?:static|assets|_next|_nuxt)/"
)
_FOR_PROGRAMS = r"^/(?:api|graphql|wp-json|\.well-known|healthz|readyz|livez)(?:/|$)"
_SUBMITS = ("POST", "PUT", "PATCH", "DELETE")
_SAMPLE_LINES = 50
_LINES_FOR_NEXT_JS = 2_000


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    """Return `rows.ROW` for every line of the access logs. Raise if a file has another format."""
    for file in files:
        if _first_lines(file) and not _recognises(file):
            raise UserError(
                f'{file.name} is not an access log in the "combined" format, with referrer and user agent.\n'
                'Log in that format, narrow path under [logs] (as in "logs/access.log*"), or change format.'
            )
    # Detecting prefetches needs a shuffle, so it is done only for the logs of Next.js sites.
    next_js = [file for file in files if is_next_js(_first_lines(file, _LINES_FOR_NEXT_JS))]
    others = [file for file in files if file not in next_js]
    # Both groups of files must share one hash key, which is random if the settings have none.
    visitor = _visitor(logs)
    parts = [_requests(read_lines(spark, others), visitor)] if others else []
    if next_js:
        parts.append(with_guessed_prefetches(_requests(read_lines(spark, next_js), visitor)))
    requests = union(parts)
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
        .when(event.isNull(), F.when(status.between(300, 399), "redirect").otherwise("not_a_page"))
    )
    # A server may report an order with the buyer's cookie. Its HTTP library must not mark the buyer as a crawler.
    for_a_visitor = submitted & _cookie(logs).isNotNull()
    return as_rows(
        requests,
        problem,
        visitor_id=F.when(status.isNotNull(), F.col("visitor")),
        time=F.col("time"),
        event=F.when(path.isNotNull(), event),
        page=F.col("url"),
        agent=F.when(for_a_visitor, unless_a_library(F.col("agent"))).otherwise(F.col("agent")),
        # Timestamps have only whole seconds, so the line order breaks ties.
        tie_break=line_order(),
    )


def _requests(lines: DataFrame, visitor: Column) -> DataFrame:
    text = F.col("text")
    in_json = F.replace(F.get_json_object(text, "$.log"), F.lit("\n"))
    text = F.when(text.startswith(_DOCKER_JSON), in_json).otherwise(text)
    # One match extracts every field. They are joined by a newline, which no line contains.
    joined = "\n".join(f"${group + 1}" for group in range(len(_FIELDS)))
    split = lines.withColumn("fields", F.split(F.regexp_replace(text, f"{_LINE}|^.*$", joined), "\n"))
    fields = split.withColumns({name: F.get("fields", place) for place, name in enumerate(_FIELDS)})

    target = F.regexp_extract("request", r"(?s)^[A-Z]++ (?:https?://[^/ ]*+)?(/.*?)(?: HTTP/[\d.]+)?$", 1)
    # The servers escape bytes that a browser would have sent as %XX.
    for escape, plain in {r"\\\\": "%5C", r'\\"': "%22", r"\\x": "%"}.items():
        target = F.regexp_replace(target, escape, plain)
    iso_time = F.try_to_timestamp("time", F.lit("yyyy-MM-dd'T'HH:mm:ssXXX"))
    return fields.withColumns(
        {
            "time": F.coalesce(F.try_to_timestamp("time", F.lit("d/MMM/yyyy:HH:mm:ss Z")), iso_time),
            "status": F.col("status").try_cast("int"),
            "visitor": visitor,
            "prefetch": is_announced_prefetch(F.col("rest")),
            "method": F.substring_index("request", " ", 1),
            # Without a host in front, the path //a/b would be taken for the page /b of the host a.
            "url": F.concat(F.lit("//host"), F.nullif(target, F.lit(""))),
        }
    ).withColumn("path", page_of(F.col("url")))


def _visitor(logs: Logs) -> Column:
    key = logs.hash_key.get_secret_value() if logs.hash_key else secrets.token_hex()
    # Spark shows a query's literals in its plans, so it is given a digest and not the configured secret.
    keyed = F.concat_ws("\n", F.lit(sha256(key.encode()).hexdigest()), _client(logs), "agent")
    return F.coalesce(_cookie(logs), F.substring(F.sha2(keyed, 256), 1, 32))


def _client(logs: Logs) -> Column:
    """Return the first address of X-Forwarded-For for a proxied request, and otherwise the request's own address."""
    address = F.col("address")
    proxied = address.rlike(_PRIVATE) if logs.behind_proxy is None else F.lit(logs.behind_proxy)
    return first_text(F.when(proxied, F.regexp_extract("rest", _FORWARDED, 1)), address)


def _cookie(logs: Logs) -> Column:
    if logs.cookie is None:
        return F.lit(None).cast("string")
    if isinstance(logs.cookie, int):
        fields = F.regexp_extract_all("rest", F.lit(rf'"{_QUOTED}"|\S++'), 0)
        return tidy(F.btrim(F.get(fields, logs.cookie), F.lit('"')))
    cookie = rf'[\s";]{re.escape(logs.cookie)}=(?:\\"|\\x22)?(?!-(?:[\s";]|$))([^\s";\\]++)'
    return tidy(F.regexp_extract("rest", cookie, 1))


def _first_lines(file: LogFile, most: int = _SAMPLE_LINES) -> list[str]:
    return [text for _, text, _ in islice(numbered_lines(file.uri), most) if text]


def _first_requests(file: LogFile) -> list[dict[str, str]]:
    matches = (re.match(_LINE, _unwrapped(text)) for text in _first_lines(file))
    return [dict(zip(_FIELDS, match.groups(), strict=True)) for match in matches if match]


def _unwrapped(text: str) -> str:
    """Return the line that Docker's `json-file` driver has wrapped, or else the text itself."""
    try:
        return str(json.loads(text)["log"]).replace("\n", "") if text.startswith(_DOCKER_JSON) else text
    except (ValueError, RecursionError):
        return text


def _recognises(file: LogFile) -> bool:
    return bool(_first_requests(file))


def hides_its_clients(file: LogFile) -> bool:
    """Return whether a log's first requests all come from private addresses and have no X-Forwarded-For."""
    requests = _first_requests(file)
    return bool(requests) and all(
        re.search(_PRIVATE, request["address"]) and not re.search(_FORWARDED, request["rest"]) for request in requests
    )


def _identify(file: LogFile) -> str:
    """Return an identity that is unchanged when logrotate renames or compresses the file, or when it grows."""
    if not (first := _first_lines(file, 1)):
        return file.name
    # Two servers' logs can start with the same health check, so the name without its rotation suffix is hashed too.
    log = re.sub(r"(?:[-_]\d{4}-?\d\d-?\d\d[^/.]*)?(?:\.[^/]*)?$", "", file.name, count=1)
    # The identity is stored, and a hash of an IP address can be reversed by brute force, so the address is left out.
    without_address = first[0].split("[", 1)[-1]
    return sha256(f"{log}\n{without_address}".encode()).hexdigest()[:32]


FORMAT = Format(
    read, _recognises, EventMapping(page_views=("page_view",), carts=(), outcome_events=()), identify=_identify
)
