"""Any CSV, TSV, JSON Lines or Parquet, mapped by [logs.columns]."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.columns import Column as Name
from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError, listing, nearest
from intentcast.sources.agents import unless_a_library
from intentcast.sources.channels import channel_of
from intentcast.sources.cleaning import exact_id_of, user_id_of
from intentcast.sources.consent import consent_of
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.formats.fields import holder_of, leaves, names_inside, read_fields
from intentcast.sources.products import priced
from intentcast.sources.reading.amounts import with_value
from intentcast.sources.reading.columns import lacking, set_under
from intentcast.sources.reading.tables import columns_of
from intentcast.sources.reading.times import with_time
from intentcast.sources.reading.typed import AMOUNT_KEYS
from intentcast.sources.rows import as_rows
from intentcast.spark import union

_FIELDS = {"visitor": "visitor_id", "user": "user_id", "session": "given_session"}
_IN_EVERY_ROW = {"visitor", "time", "event"}


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    """Return `rows.ROW` for every record in the files. Raise if [logs.columns] is missing or does not match."""
    columns = logs.columns.choices() if logs.columns else {}
    if not {"visitor", "time"} <= set(columns):
        raise UserError(
            'format = "table" needs to know which columns hold the visitor and the time.\n'
            "Add [logs.columns] with visitor and time to site.toml, or let `intentcast init LOGS` find them."
        )
    alike: dict[tuple[str, ...], list[LogFile]] = {}
    for file in files:
        alike.setdefault(_json_columns(file, columns), []).append(file)
    sparse, fix = set(columns) - _IN_EVERY_ROW, set_under("logs.columns")
    records = union([read_fields(spark, some, columns, texts, sparse=sparse, fix=fix) for texts, some in alike.items()])
    records = with_time(records, logs, logs.timezone)
    for key in AMOUNT_KEYS:
        if key in columns:
            records = with_value(records, logs, key)
    fields = {"event": F.lit("page_view")} | {_FIELDS.get(key, key): F.col(key) for key in columns}
    quantity = fields.pop("quantity", F.lit(None))
    if "price" in columns:
        fields |= priced(F.col("price"), quantity)
        if columns.get("value") == columns["price"]:
            fields["value"] = fields["items_value"]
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
        usual = USUAL_EVENTS
        fields["offline"] = no_device & ~fields["event"].isin(*usual.views, *usual.carts, *usual.pings)
    return as_rows(records, **fields)


def _json_columns(file: LogFile, columns: Mapping[str, Sequence[Name]]) -> tuple[str, ...]:
    """Return the file's columns of JSON text that dotted names reach into. Raise if they lack a required field."""
    dotted = [name for names in columns.values() for name in names if "." in str(name)]
    plain = leaves(columns_of(file)) if dotted else []
    texts = sorted({holder for name in dotted if (holder := holder_of(name, plain))})
    required = [key for key in columns if key in _IN_EVERY_ROW and all(holder_of(name, texts) for name in columns[key])]
    inside = names_inside(file, texts) if required else []
    for key in required:
        if inside and (missing := lacking(inside, [list(map(str, columns[key]))])):
            raise UserError(
                f'No field "{missing[0]}" in the first rows of {file.name}. They have: {listing(inside)}.\n'
                + set_under("logs.columns")(key, nearest(missing[0], inside))
            )
    return tuple(texts)


def _may_be_server_side(fields: dict[str, Column]) -> Column:
    """Return whether a row may be server-side: it is about an order or has no page, unlike a scraper's rows."""
    found = fields["event"].isin(*USUAL_EVENTS.outcome_events, *USUAL_EVENTS.refunds)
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


USUAL_EVENTS = EventMapping(
    page_views=_spellings("page view", "view", "pv", "page viewed", "screen view"),
    carts=_spellings("add to cart", "cart", "add to basket", "added to cart", "product added"),
    outcome_events=_spellings("purchase", "buy", "order", "transaction", "order completed", "purchased"),
    screen_views=_spellings("screen", "screen viewed"),
    pings=_spellings("page ping", "ping", "heartbeat"),
    refunds=_spellings("refund", "refunded", "order refunded", "order cancelled", "order canceled"),
    cart_removals=_spellings("remove from cart", "remove from basket", "removed from cart", "product removed"),
    cart_views=_spellings("view cart", "view basket", "cart viewed", "begin checkout", "checkout started"),
)
"""What sites commonly call their events."""

FORMAT = Format(read, lambda file: len(columns_of(file)) > 1, USUAL_EVENTS, standard_names=EventMapping((), (), ()))
