"""Snowplow: enriched events as TSV, and exports of the warehouse's events table."""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import islice

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.agents import unless_a_library
from intentcast.sources.channels import channel_of
from intentcast.sources.cleaning import exact_id_of, tidy
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.products import PRODUCT_COLUMNS, own_product, with_products
from intentcast.sources.reading.amounts import with_value
from intentcast.sources.reading.columns import lacking, loose
from intentcast.sources.reading.lines import numbered_lines, read_lines
from intentcast.sources.reading.tables import columns_of, read_table
from intentcast.sources.reading.times import typed_time, with_time
from intentcast.sources.rows import UNREADABLE, as_rows
from intentcast.spark import first_text

_ENRICHED_WIDTH = 131
_PLACES = {
    "platform": 1,
    "collector_tstamp": 3,
    "event": 5,
    "event_id": 6,
    "user_id": 12,
    "domain_userid": 15,
    "geo_country": 18,
    "page_url": 29,
    "page_urlpath": 35,
    "refr_urlhost": 39,
    "refr_medium": 44,
    "mkt_medium": 47,
    "contexts": 52,
    "se_action": 54,
    "unstruct_event": 58,
    "tr_orderid": 59,
    "tr_total": 61,
    "ti_sku": 68,
    "ti_name": 69,
    "ti_category": 70,
    "ti_price": 71,
    "ti_quantity": 72,
    "useragent": 77,
    "tr_currency": 108,
    "ti_currency": 112,
    "derived_tstamp": 124,
    "event_name": 126,
}
_TIMES = ("derived_tstamp", "collector_tstamp")
_NEEDS_ONE_OF = (("collector_tstamp", "derived_tstamp"), ("event_name", "event"))

# A warehouse has a column for each schema: one for its major version, or in older loaders one for each.
_SHOP, _MOBILE = "com.snowplowanalytics.snowplow.ecommerce", "com.snowplowanalytics.mobile"
_SCHEMAS = {
    "action": ("unstruct_event", f"{_SHOP}/snowplow_ecommerce_action", ("1", "1_0_0", "1_0_1", "1_0_2")),
    "product": ("contexts", f"{_SHOP}/product", ("1", "1_0_0")),
    "transaction": ("contexts", f"{_SHOP}/transaction", ("1", "1_0_0")),
    "refund": ("contexts", f"{_SHOP}/refund", ("1", "1_0_0")),
    "screen_view": ("unstruct_event", f"{_MOBILE}/screen_view", ("1", "1_0_0")),
    "screen": ("contexts", f"{_MOBILE}/screen", ("1", "1_0_0")),
    "app_session": ("contexts", "com.snowplowanalytics.snowplow/client_session", ("1", "1_0_1", "1_0_2")),
}
_SCHEMA_COLUMNS = {
    name: [f"{kind}_{re.sub('[./]', '_', schema)}_{version}" for version in versions]
    for name, (kind, schema, versions) in _SCHEMAS.items()
}
_COLUMNS = [*_PLACES, *(name for names in _SCHEMA_COLUMNS.values() for name in names)]
_DATA = """struct<
    type: string, id: string, category: string, name: string, userId: string, user_id: string,
    transaction_id: string, revenue: string, refund_amount: string, currency: string, price: string, quantity: string
>"""
_MAPPING = EventMapping(
    page_views=("page_view", "screen_view"),
    carts=("add_to_cart",),
    outcome_events=("transaction",),
    pings=("page_ping",),
    refunds=("refund",),
    cart_removals=("remove_from_cart",),
)


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    """Return `rows.ROW` for every event in the files. Raise if a file is not from Snowplow."""
    enriched = [file for file in files if _is_enriched(file)]
    parts = [_enriched_records(spark, enriched)] if enriched else []
    if exports := [file for file in files if file not in enriched]:
        parts.append(_exported_records(spark, exports))

    records = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), parts)
    records = _with_entities(_with_time(records, logs))

    # Every structured event has the `event_name` "event", so its action is used as the name.
    structured = (F.col("event") == "struct") | (F.col("event_name") == "event")
    name = F.coalesce(F.when(structured, first_text("se_action")), first_text("action.type", "event_name", "event"))
    event = F.col("event")
    ordered, refunded = event == "transaction", event == "refund"

    def of_order(key: str, classic: str, refund_key: str = "") -> Column:
        in_refund = first_text(f"refund.{refund_key or key}", classic)
        return F.when(ordered, first_text(f"transaction.{key}", classic)).when(refunded, in_refund)

    records = records.withColumn("event", name).withColumn("order_id", of_order("transaction_id", "tr_orderid"))
    classic = own_product(*map(first_text, ("ti_sku", "ti_name", "ti_price", "ti_quantity")))
    records = with_products(records, F.col("products"), classic, _MAPPING, logs)
    of_prices = F.when(F.isnull("value") & F.isnotnull("items_value"), first_text("product.currency", "ti_currency"))

    # A mobile tracker sets no cookie, and names the app's installation in the session's entity.
    visitor = F.coalesce(exact_id_of(F.col("domain_userid")), first_text("app_session.userId", "app_session.user_id"))
    # A server-side event has the server's user agent, except a page view, which forwards the browser's.
    has_own_agent = visitor.isNull() | (F.col("platform").eqNullSafe("srv") & (event != "page_view"))
    return as_rows(
        with_value(records.withColumn("value", of_order("revenue", "tr_total", "refund_amount")), logs),
        visitor_id=visitor,
        user_id=F.col("user_id"),
        offline=visitor.isNull(),
        time=F.col("time"),
        event=event,
        event_id=F.col("event_id"),
        page=first_text("page_url", "page_urlpath", "screen_view.name", "screen.name"),
        item=first_text("product.id", "ti_sku"),
        category=first_text("product.category", "ti_category"),
        basket=F.when(ordered | refunded, F.col("products.category")),
        **{name: F.col(name) for name in PRODUCT_COLUMNS},
        order_id=F.col("order_id"),
        value=F.col("value"),
        currency=F.coalesce(of_order("currency", "tr_currency"), of_prices),
        country=F.col("geo_country"),
        channel=channel_of(first_text("mkt_medium", "refr_medium"), F.col("page_url"), F.col("refr_urlhost")),
        agent=F.when(~has_own_agent, unless_a_library(F.col("useragent"))),
    )


def _with_time(records: DataFrame, logs: Logs) -> DataFrame:
    """Add `time`, which is `derived_tstamp` or else `collector_tstamp`. Both are UTC, whatever the site's zone."""
    derived, collected = (typed_time(records, name, "UTC") for name in _TIMES)
    is_derived = derived.isNotNull() | tidy(F.col("derived_tstamp")).isNotNull()
    text = F.when(is_derived, F.col("derived_tstamp")).otherwise(F.col("collector_tstamp"))
    typed = F.when(is_derived, derived).otherwise(collected)
    return with_time(records.withColumn("time", text), logs, "UTC", typed=typed)


def _enriched_records(spark: SparkSession, files: Sequence[LogFile]) -> DataFrame:
    # In a line with the wrong number of fields, the IP address could be in the visitor's position.
    whole = F.size("fields") == _ENRICHED_WIDTH
    fields = {name: F.when(whole, _unquoted(F.get("fields", place))) for name, place in _PLACES.items()}
    return (
        read_lines(spark, files)
        .withColumn("fields", F.split("text", "\t"))
        .select(
            "file",
            "line",
            F.coalesce("problem", F.when(~whole, UNREADABLE)).alias("problem"),
            *(fields.get(name, F.lit(None).cast("string")).alias(name) for name in _COLUMNS),
        )
    )


def _unquoted(field: Column) -> Column:
    """Undo CSV quoting. Snowplow quotes nothing, but a file that a CSV library saved again has its JSON in quotes."""
    inside = F.replace(field.substr(F.lit(2), F.length(field) - 2), F.lit('""'), F.lit('"'))
    return F.when(field.startswith('"') & field.endswith('"'), inside).otherwise(field)


def _exported_records(spark: SparkSession, files: Sequence[LogFile]) -> DataFrame:
    for file in files:
        if (columns := columns_of(file)) and (missing := lacking(columns, _NEEDS_ONE_OF)):
            raise UserError(
                f'{file.name} is not from Snowplow: it has neither a column "{missing[0]}" '
                f"nor the {_ENRICHED_WIDTH} fields of enriched TSV.\n"
                "Export the events table with its header, or change path or format under [logs]."
            )
    optional = [name for name in _COLUMNS if name != "domain_userid"]
    return read_table(spark, files, {name: name for name in _COLUMNS}, optional, sparse=["domain_userid"], times=_TIMES)


def _with_entities(records: DataFrame) -> DataFrame:
    """Add the first of each of `_SCHEMAS` under its name, and all the `products`, wherever the file has them."""
    described = f"struct<schema: string, data: {_DATA}>"

    def unwrapped(column: str) -> Column:
        # Most events carry kilobytes of other entities, which are not worth parsing.
        return F.when(F.col(column).contains(_SHOP) | tidy(F.col("domain_userid")).isNull(), F.col(column))

    def every(name: str) -> Column:
        wanted = F.filter("described", lambda one: one["schema"].startswith(f"iglu:{_SCHEMAS[name][1]}/"))
        # Read as an array, a lone object is an array of one.
        own = [F.from_json(column, f"array<{_DATA}>") for column in _SCHEMA_COLUMNS[name]]
        return F.flatten(F.array_compact(F.array(wanted["data"], *own)))

    event = F.from_json(unwrapped("unstruct_event"), f"data {described}")["data"]
    entities = F.from_json(unwrapped("contexts"), f"data array<{described}>")["data"]
    firsts = {name: F.get(every(name), 0) for name in _SCHEMAS if name != "product"}
    return (
        records.withColumn("described", F.concat(F.array(event), F.coalesce(entities, F.array())))
        .withColumns(firsts | {"products": every("product")})
        .withColumn("product", F.get("products", 0))
    )


def _is_enriched(file: LogFile) -> bool:
    lines = (
        [] if file.is_parquet else [text or "" for _, text, _ in islice(numbered_lines(file.uri, file.encoding), 20)]
    )
    rows = [text.split("\t") for text in lines]
    has_header = any("collectortstamp" in map(loose, row) for row in rows)
    return not has_header and any(len(row) == _ENRICHED_WIDTH for row in rows)


FORMAT = Format(
    read,
    lambda file: _is_enriched(file) or not lacking(columns_of(file), _NEEDS_ONE_OF),
    _MAPPING,
)
