"""Snowplow: enriched events as TSV, and exports of the warehouse's events table."""

from collections.abc import Sequence
from itertools import islice

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.logs.cleaning import tidy
from intentcast.logs.files import LogFile
from intentcast.logs.format import Format
from intentcast.logs.reading.amounts import with_value
from intentcast.logs.reading.columns import lacking, loose
from intentcast.logs.reading.lines import numbered_lines, read_lines
from intentcast.logs.reading.tables import columns_of, read_table
from intentcast.logs.reading.times import with_time
from intentcast.logs.rows import UNREADABLE, as_rows
from intentcast.schemas import Meaning
from intentcast.spark import first_text, union

_ENRICHED_WIDTH = 131
_PLACES = {
    "collector_tstamp": 3,
    "event": 5,
    "event_id": 6,
    "user_id": 12,
    "domain_userid": 15,
    "geo_country": 18,
    "page_url": 29,
    "page_urlpath": 35,
    "refr_medium": 44,
    "mkt_medium": 47,
    "contexts": 52,
    "se_action": 54,
    "unstruct_event": 58,
    "tr_orderid": 59,
    "tr_total": 61,
    "ti_sku": 68,
    "ti_category": 70,
    "useragent": 77,
    "derived_tstamp": 124,
    "event_name": 126,
}
_NEEDS_ONE_OF = (("collector_tstamp", "derived_tstamp"), ("event_name", "event"))

# A warehouse has a column for each schema: one for its major version, or in older loaders one for each.
_VENDOR = "com.snowplowanalytics.snowplow.ecommerce"
_ACTION = "snowplow_ecommerce_action"
_SCHEMA_COLUMNS = {
    schema: [f"{kind}_{_VENDOR.replace('.', '_')}_{schema}_{version}" for version in versions]
    for kind, schema, versions in [
        ("unstruct_event", _ACTION, ("1", "1_0_0", "1_0_1", "1_0_2")),
        ("contexts", "product", ("1", "1_0_0")),
        ("contexts", "transaction", ("1", "1_0_0")),
    ]
}
_COLUMNS = [*_PLACES, *(name for names in _SCHEMA_COLUMNS.values() for name in names)]
_DATA = "struct<type: string, id: string, category: string, transaction_id: string, revenue: string>"


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    enriched = [file for file in files if _is_enriched(file)]
    parts = [_enriched_records(spark, enriched)] if enriched else []
    if exports := [file for file in files if file not in enriched]:
        parts.append(_exported_records(spark, exports))

    time = F.coalesce(tidy(F.col("derived_tstamp")), "collector_tstamp")
    # Snowplow's times are UTC, whatever the site's zone.
    records = _with_ecommerce(with_time(union(parts).withColumn("time", time), logs, "UTC"))

    # Every structured event has the `event_name` "event", so its action says more.
    structured = (F.col("event") == "struct") | (F.col("event_name") == "event")
    event = F.coalesce(F.when(structured, first_text("se_action")), first_text("action.type", "event_name", "event"))
    ordered = event == "transaction"
    revenue = F.when(ordered, first_text("transaction.revenue", "tr_total"))
    from_server = tidy(F.col("domain_userid")).isNull()
    return as_rows(
        with_value(records.withColumn("value", revenue), logs),
        visitor_id=F.col("domain_userid"),
        user_id=F.col("user_id"),
        offline=from_server,
        time=F.col("time"),
        event=event,
        event_id=F.col("event_id"),
        page=first_text("page_url", "page_urlpath"),
        item=first_text("product.id", "ti_sku"),
        category=first_text("product.category", "ti_category"),
        basket=F.when(ordered, F.col("products.category")),
        order_id=F.when(ordered, first_text("transaction.transaction_id", "tr_orderid")),
        value=F.col("value"),
        country=F.col("geo_country"),
        channel=first_text("mkt_medium", "refr_medium"),
        # A server's agent is its HTTP library, which would pass for a bot.
        agent=F.when(~from_server, F.col("useragent")),
    )


def _enriched_records(spark: SparkSession, files: Sequence[LogFile]) -> DataFrame:
    # In a line of another width, the address could be where the visitor should.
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
    """Snowplow quotes nothing, but a file that a CSV library has saved again has its JSON in quotes."""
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
    return read_table(spark, files, {name: name for name in _COLUMNS}, optional, sparse=["domain_userid"])


def _with_ecommerce(records: DataFrame) -> DataFrame:
    """Add the `action`, its `products`, the first `product` and the `transaction`, wherever the file has them."""
    described = f"struct<schema: string, data: {_DATA}>"

    def unwrapped(column: str) -> Column:
        # Most events carry kilobytes of other entities, which are not worth parsing.
        return F.when(F.col(column).contains(_VENDOR), F.col(column))

    def every(schema: str) -> Column:
        wanted = F.filter("described", lambda one: one["schema"].startswith(f"iglu:{_VENDOR}/{schema}/"))
        # Read as an array, a lone object is an array of one.
        own = [F.from_json(name, f"array<{_DATA}>") for name in _SCHEMA_COLUMNS[schema]]
        return F.flatten(F.array_compact(F.array(wanted["data"], *own)))

    event = F.from_json(unwrapped("unstruct_event"), f"data {described}")["data"]
    entities = F.from_json(unwrapped("contexts"), f"data array<{described}>")["data"]
    firsts = {"action": F.get(every(_ACTION), 0), "transaction": F.get(every("transaction"), 0)}
    return (
        records.withColumn("described", F.concat(F.array(event), F.coalesce(entities, F.array())))
        .withColumns(firsts | {"products": every("product")})
        .withColumn("product", F.get("products", 0))
    )


def _is_enriched(file: LogFile) -> bool:
    lines = [] if file.is_parquet else [text or "" for _, text, _ in islice(numbered_lines(file.uri), 20)]
    rows = [text.split("\t") for text in lines]
    has_header = any("collectortstamp" in map(loose, row) for row in rows)
    return not has_header and any(len(row) == _ENRICHED_WIDTH for row in rows)


FORMAT = Format(
    read,
    lambda file: _is_enriched(file) or not lacking(columns_of(file), _NEEDS_ONE_OF),
    Meaning(page_views=("page_view", "screen_view"), carts=("add_to_cart",), outcome_events=("transaction",)),
)
