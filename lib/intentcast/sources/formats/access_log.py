"""Apache and nginx access logs in the "combined" format."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.sources.cleaning import tidy
from intentcast.sources.formats.requests import (
    Server,
    access_log_format,
    as_requests,
    named_cookie,
    rotated_identity,
    target_of,
    unwrapped,
    with_groups,
)
from intentcast.sources.prefetches import is_announced_prefetch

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
# Matches a field that holds only IP addresses. Upstream servers' addresses have a port, so they do not match.
_FORWARDED = rf'(?i)(?:"|\b(?:xff|(?:http_)?x.forwarded.for)="?)({_ADDRESS})(?:, ?[^\s,"]++)*+(?:["\s]|$)'
_SAMPLE_LINES = 50


def _parse(lines: DataFrame, logs: Logs) -> DataFrame:
    iso_time = F.try_to_timestamp("time", F.lit("yyyy-MM-dd'T'HH:mm:ssXXX"))
    return as_requests(
        with_groups(lines, unwrapped(F.col("text")), _LINE, _FIELDS),
        **{name: F.col(name) for name in ("address", "referrer", "agent")},
        forwarded_for=F.regexp_extract("rest", _FORWARDED, 1),
        time=F.coalesce(F.try_to_timestamp("time", F.lit("d/MMM/yyyy:HH:mm:ss Z")), iso_time),
        status=F.col("status").try_cast("int"),
        method=F.substring_index("request", " ", 1),
        target=target_of(F.col("request")),
        cookie=_cookie(logs),
        prefetch=is_announced_prefetch(F.col("rest")),
    )


def _cookie(logs: Logs) -> Column:
    if isinstance(logs.cookie, int):
        fields = F.regexp_extract_all("rest", F.lit(rf'"{_QUOTED}"|\S++'), 0)
        return tidy(F.btrim(F.get(fields, logs.cookie), F.lit('"')))
    return named_cookie(F.col("rest"), logs)


def _is_a_request(text: str) -> bool:
    # Docker's `json-file` driver wraps each line in an object.
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        text = str(json.loads(text)["log"]).replace("\n", "")
    return bool(re.match(_LINE, text))


def _recognises(lines: Sequence[str]) -> bool:
    return any(map(_is_a_request, lines[:_SAMPLE_LINES]))


_SERVER = Server(
    _parse,
    _recognises,
    description='an access log in the "combined" format, with referrer and user agent',
    fix_for_proxy='Log "$http_x_forwarded_for" after the agent, or set cookie under [logs].',
)

FORMAT = replace(
    access_log_format(_SERVER), identify=lambda file: rotated_identity(file, lambda line: line.split("[", 1)[-1])
)
