"""Caddy's access log, in its default JSON encoding."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.sources.formats.fields import with_exact_numbers
from intentcast.sources.formats.requests import (
    NOT_A_PAGE,
    Server,
    access_log_format,
    as_requests,
    first_address,
    named_cookie,
    rotated_identity,
    unwrapped,
)
from intentcast.sources.prefetches import is_announced_prefetch
from intentcast.sources.reading.times import with_time

_ENTRY = """
    ts string, logger string, msg string, status string,
    request struct<
        client_ip: string, remote_ip: string, remote_addr: string, method: string, uri: string,
        headers: map<string, array<string>>
    >
"""
_ACCESS_LOGGER = "http.log.access"


def _parse(lines: DataFrame, logs: Logs) -> DataFrame:
    entry, request = F.col("entry"), F.col("entry.request")
    text = with_exact_numbers(unwrapped(F.col("text")))
    entries = lines.withColumn("entry", F.from_json(text, _ENTRY)).withColumn("time", entry["ts"])

    def header(name: str, separator: str = ", ") -> Column:
        return F.array_join(F.try_element_at(request["headers"], F.lit(name)), separator)

    # On standard error, the requests are mixed with messages about certificates and with a copy of each failed one.
    is_a_message = entry["msg"].isNotNull() & ~F.coalesce(entry["logger"].startswith(_ACCESS_LOGGER), F.lit(False))
    purposes = F.concat_ws(" ", header("Sec-Purpose"), header("Purpose"))
    return as_requests(
        with_time(entries, logs, "UTC"),
        problem=F.coalesce("problem", F.when(is_a_message, NOT_A_PAGE)),
        # Each release of Caddy 2 has at least one of these. Only the last has a port.
        address=F.coalesce(request["client_ip"], request["remote_ip"], first_address(request["remote_addr"])),
        forwarded_for=first_address(header("X-Forwarded-For")),
        time=F.col("time"),
        status=entry["status"].try_cast("double").try_cast("int"),
        method=request["method"],
        target=F.regexp_extract(request["uri"], r"(?s)^(?:https?://[^/]*+)?(/.*)", 1),
        referrer=header("Referer"),
        agent=header("User-Agent"),
        cookie=named_cookie(header("Cookie", "; "), logs),
        prefetch=is_announced_prefetch(purposes) | header("Next-Router-Prefetch").isNotNull(),
    )


def _recognises(lines: Sequence[str]) -> bool:
    return any(line.startswith("{") and f'"{_ACCESS_LOGGER}' in line for line in lines)


def _time_of(line: str) -> str:
    return "".join(re.findall(r'"ts\\?": ?[^,]*', line)[:1])


_SERVER = Server(
    _parse,
    _recognises,
    description="an access log in Caddy's JSON format",
    fix_for_proxy="Have the proxy send X-Forwarded-For, or set cookie under [logs].",
    logs_every_header=True,
)

FORMAT = replace(access_log_format(_SERVER), identify=lambda file: rotated_identity(file, _time_of))
