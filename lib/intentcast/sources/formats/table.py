"""Any CSV, TSV, JSON Lines or Parquet, mapped by [logs.columns]."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.agents import unless_a_library
from intentcast.sources.channels import channel_of
from intentcast.sources.cleaning import exact_id_of, user_id_of
from intentcast.sources.consent import consent_of
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.reading.amounts import with_value
from intentcast.sources.reading.columns import set_under
from intentcast.sources.reading.tables import columns_of, read_table
from intentcast.sources.reading.times import with_time
from intentcast.sources.rows import as_rows

_FIELDS = {"visitor": "visitor_id", "user": "user_id", "session": "given_session"}
_IN_EVERY_ROW = {"visitor", "time", "event"}


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    """Return `rows.ROW` for every record in the files. Raise if [logs.columns] is missing or does not match."""
    if logs.columns is None:
        raise UserError(
            'format = "table" needs to know which columns hold the visitor and the time.\n'
            "Add [logs.columns] with visitor and time to site.toml, or let `intentcast init LOGS` find them."
        )
    columns = logs.columns.model_dump(exclude_none=True)
    records = read_table(spark, files, columns, sparse=set(columns) - _IN_EVERY_ROW, fix=set_under("logs.columns"))
    records = with_time(records, logs, logs.timezone)
    if "value" in columns:
        records = with_value(records, logs)
    fields = {"event": F.lit("page_view")} | {_FIELDS.get(key, key): F.col(key) for key in columns}
    if "consent" in columns:
        fields["consent"] = consent_of(F.col("consent"))
    if "channel" in columns:
        fields["channel"] = channel_of(F.col("channel"), fields.get("page", F.lit("")))
    if "agent" in columns:
        fields["agent"] = F.when(_may_be_server_side(fields), unless_a_library(F.col("agent"))).otherwise(
            F.col("agent")
        )
    if "user" in columns:
        no_device = exact_id_of(F.col("visitor")).isNull() & user_id_of(F.col("user")).isNotNull()
        usual = FORMAT.mapping
        fields["offline"] = no_device & ~fields["event"].isin(*usual.views, *usual.carts, *usual.pings)
    return as_rows(records, **fields)


def _may_be_server_side(fields: dict[str, Column]) -> Column:
    """Return whether a row may be server-side: it is about an order or has no page, unlike a scraper's rows."""
    found = fields["event"].isin(*FORMAT.mapping.outcome_events, *FORMAT.mapping.refunds)
    if "order_id" in fields:
        found |= fields["order_id"].isNotNull()
    if "page" in fields:
        found |= fields["page"].isNull()
    return found


def _spellings(*names: str) -> tuple[str, ...]:
    """Return each name in the common casings: `page view` gives `page_view`, `PageView`, `PAGE_VIEW` and so on."""
    spellings = []
    for name in names:
        camel = name[0] + name.title()[1:]
        for cased in (name, name.title(), name.upper(), name.capitalize(), camel):
            spellings += [cased.replace(" ", joint) for joint in ("_", "", " ", "-")]
    return tuple(dict.fromkeys(spellings))


FORMAT = Format(
    read,
    lambda file: len(columns_of(file)) > 1,
    EventMapping(
        page_views=_spellings("page view", "view", "pv", "page viewed", "screen view"),
        carts=_spellings("add to cart", "cart", "add to basket", "added to cart", "product added"),
        outcome_events=_spellings("purchase", "buy", "order", "transaction", "order completed", "purchased"),
        screen_views=_spellings("screen", "screen viewed"),
        pings=_spellings("page ping", "ping", "heartbeat"),
        refunds=_spellings("refund", "refunded", "order refunded", "order cancelled", "order canceled"),
    ),
)
