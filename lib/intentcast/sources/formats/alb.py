"""The access logs of AWS's Application Load Balancer."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.formats.requests import Server, access_log_format, as_requests, target_of, with_groups

# This must work in Python and Java. AWS adds fields at the end from time to time.
_LINE = (
    r"(?s)^[a-z0-9]++ (\d{4}-\d\d-\d\dT\S++) \S++ \[?([^\s\]]+)\]?:\d++ (?:\S++ ){4}(\d{3}|-) (?:\S++ ){3}"
    r'"(.*?)" "(.*?)" [\w.-]++ [\w.-]++ \S.*$'
)
_FIELDS = ("time", "address", "status", "request", "agent")
_SAMPLE_LINES = 50
# AWS writes this into the bucket when logging is turned on.
_TEST_FILE = "ELBAccessLogTestFile"


def _parse(lines: DataFrame, logs: Logs) -> DataFrame:
    if logs.cookie is not None or logs.behind_proxy:
        raise UserError(
            "A load balancer's log has neither cookies nor X-Forwarded-For.\n"
            "Remove cookie and behind_proxy under [logs], or use the logs of the CDN or of the web server."
        )
    return as_requests(
        with_groups(lines, F.col("text"), _LINE, _FIELDS),
        address=F.col("address"),
        time=F.col("time").try_cast("timestamp"),
        status=F.replace(F.col("status"), F.lit("-"), F.lit("0")).try_cast("int"),
        method=F.substring_index("request", " ", 1),
        target=target_of(F.col("request")),
        agent=F.col("agent"),
        prefetch=F.lit(False),
    )


def _recognises(lines: Sequence[str]) -> bool:
    return any(re.match(_LINE, line) or line.startswith("Enable AccessLog for ELB") for line in lines[:_SAMPLE_LINES])


def _test_files(names: Collection[str]) -> set[str]:
    return {name for name in names if name.endswith(_TEST_FILE)}


_SERVER = Server(
    _parse,
    _recognises,
    description="an access log of an Application Load Balancer",
    fix_for_proxy="Use the logs of the proxy in front of it, or of the web server.",
)

FORMAT = replace(access_log_format(_SERVER), superseded=_test_files)
