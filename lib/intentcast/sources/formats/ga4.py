"""Google Analytics 4: the BigQuery export, as Parquet, JSON Lines or a table."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StructType

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError, listing
from intentcast.sources.channels import channel_of
from intentcast.sources.cleaning import exact_id_of, finite, tidy, user_id_of
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.products import listed_products
from intentcast.sources.reading.lines import numbered_lines, read_lines
from intentcast.sources.reading.parquet import parquet_schema, read_parquet
from intentcast.sources.rows import NO_CONSENT, UNREADABLE, as_rows
from intentcast.spark import union

_REQUIRED = ("user_pseudo_id", "event_timestamp", "event_name", "event_params")

# BigQuery writes 64-bit integers to JSON as strings, so every leaf is read as one.
_JSON = """
    user_pseudo_id string, user_id string, event_timestamp string, event_name string,
    batch_page_id string, batch_ordering_id string, batch_event_index string,
    event_params array<struct<key: string, value: struct<string_value: string>>>,
    items array<struct<
        item_id: string, item_name: string, item_category: string,
        price: string, price_in_usd: string, quantity: string
    >>,
    device struct<category: string, operating_system: string, web_info: struct<browser: string>>,
    geo struct<country: string>, privacy_info struct<ads_storage: string, analytics_storage: string>,
    collected_traffic_source struct<manual_medium: string, manual_source: string, gclid: string, dclid: string>,
    ecommerce struct<
        transaction_id: string, purchase_revenue: string, purchase_revenue_in_usd: string,
        refund_value: string, refund_value_in_usd: string
    >,
    _unparsed string
"""
_MAPPING = EventMapping(
    page_views=("page_view",),
    carts=("add_to_cart",),
    outcome_events=("purchase",),
    screen_views=("screen_view",),
    refunds=("refund",),
    cart_removals=("remove_from_cart",),
    cart_views=("view_cart", "begin_checkout", "add_shipping_info", "add_payment_info"),
    item_is_product=False,
)
_TABLE_NAME = re.compile(r"events_(intraday_|fresh_)?(\d{8})")


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    """Return `rows.ROW` for every event in the files. Raise if a file is not a GA4 export."""
    for file in files:
        _check_columns(file)
    parts = [_rows(records) for _, records in read_parquet(spark, [f for f in files if f.is_parquet])]
    if texts := [file for file in files if not file.is_parquet]:
        record = F.from_json("text", _JSON, {"columnNameOfCorruptRecord": "_unparsed"})
        records = read_lines(spark, texts).withColumn("record", record)
        parts.append(_rows(records, F.col("record._unparsed").isNotNull()))
    return union(parts)


def _missing_columns(file: LogFile) -> list[str]:
    if file.is_parquet:
        names = parquet_schema(file).names
        return [name for name in _REQUIRED if name not in names]
    # JSON omits nulls, so only the two columns that every event has can be required. They count only in an object that
    # starts its line, since a CSV or a JSON array has the same names and cannot be read.
    lines = _first_lines(file)
    objects = "".join(text for text in lines if text.lstrip().startswith("{"))
    return [name for name in ("event_timestamp", "event_name") if lines and f'"{name}"' not in objects]


def _first_lines(file: LogFile) -> list[str]:
    return [text for _, text, _ in islice(numbered_lines(file.uri, file.encoding), 20) if text]


def _check_columns(file: LogFile) -> None:
    if missing := _missing_columns(file):
        has = f" It has: {listing(parquet_schema(file).names)}." if file.is_parquet else ""
        raise UserError(
            f'No column "{missing[0]}" in {file.name}, so it is not a GA4 export.{has}\n'
            "Export every column as Parquet or JSON Lines (not CSV or a JSON array), "
            "or change path or format under [logs]."
        )


def _has(kind: DataType, path: str) -> bool:
    for name in path.split("."):
        kind = kind.elementType if isinstance(kind, ArrayType) else kind
        if not isinstance(kind, StructType) or name not in kind.names:
            return False
        kind = kind[name].dataType
    return True


def _rows(records: DataFrame, unreadable: Column | None = None) -> DataFrame:
    # Google adds columns over time, and a column that was null throughout may have any type.
    def stored(path: str) -> Column:
        return F.col(f"record.{path}") if _has(records.schema["record"].dataType, path) else F.lit(None)

    def field(path: str, kind: str = "string") -> Column:
        return stored(path).cast(kind)

    def of_items(name: str) -> Column:
        return stored(f"items.{name}").try_cast("array<double>")

    def parameter(key: str) -> Column:
        place = F.array_position(field("event_params.key", "array<string>"), key)
        return F.get(field("event_params.value.string_value", "array<string>"), place.cast("int") - 1)

    def amount(suffix: str) -> Column:
        refunded, paid = (field(f"ecommerce.{name}{suffix}") for name in ("refund_value", "purchase_revenue"))
        return finite(F.when(event == "refund", F.coalesce(refunded, paid)).otherwise(paid).try_cast("double"))

    def collected(column: str, key: str) -> Column:
        return F.coalesce(field(f"collected_traffic_source.{column}"), parameter(key))

    event, url = field("event_name"), parameter("page_location")

    # GA4 writes 0 dollars for an amount that it did not get or could not convert.
    # With `nullif` here, Spark would read every column of the export.
    dollars = F.when(amount("_in_usd") != 0, amount("_in_usd"))
    local, currency = amount(""), tidy(parameter("currency"))
    only_in_dollars = dollars.isNotNull() & (local.isNull() | currency.isNull())

    # A row has one currency. Its value decides which, and its prices do only where it has no value.
    local_prices, dollar_prices = of_items("price"), of_items("price_in_usd")
    has_prices, has_dollar_prices = F.array_max(local_prices).isNotNull(), F.array_max(dollar_prices) > 0
    in_dollars = only_in_dollars | (local.isNull() & has_dollar_prices & (~has_prices | currency.isNull()))
    prices = F.when(in_dollars & has_dollar_prices, dollar_prices).when(
        ~F.coalesce(in_dollars, F.lit(False)) | (currency == "USD"), local_prices
    )
    # Except on an order or a cart, a tag may list all the page's products, and give a quantity for the one meant.
    is_order = event.isin("purchase", "refund") | field("ecommerce.purchase_revenue").isNotNull()
    names = field("items.item_name", "array<string>")
    all_count = is_order | event.isin(*_MAPPING.cart_views)

    # A user's order is kept even if they refused analytics cookies. Their browsing is rejected.
    no_device = exact_id_of(field("user_pseudo_id")).isNull()
    refused = F.lower(field("privacy_info.analytics_storage")).eqNullSafe("no")
    browsing = (refused & ~event.isin("purchase", "refund")) | event.isin(*_MAPPING.views, *_MAPPING.carts)
    from_server = no_device & user_id_of(field("user_id")).isNotNull() & ~browsing
    problem = F.when(no_device & refused & ~from_server, NO_CONSENT)

    click_id = tidy(F.coalesce(collected("gclid", "gclid"), collected("dclid", "dclid")))
    batch = [field(name) for name in ("batch_page_id", "batch_ordering_id", "batch_event_index")]
    consent = F.lower(field("privacy_info.ads_storage"))
    return as_rows(
        records,
        problem if unreadable is None else F.when(unreadable, UNREADABLE).otherwise(problem),
        visitor_id=field("user_pseudo_id"),
        time=F.timestamp_micros(field("event_timestamp").try_cast("long")),
        event=event,
        offline=from_server,
        page=F.coalesce(url, parameter("firebase_screen"), parameter("firebase_screen_class")),
        item=F.get(field("items.item_id", "array<string>"), 0),
        category=F.get(field("items.item_category", "array<string>"), 0),
        **listed_products(names, prices, of_items("quantity"), all_count),
        # Only orders get a basket, since those of all the lists of products would double the table's size.
        basket=F.when(is_order, field("items.item_category", "array<string>")),
        user_id=field("user_id"),
        order_id=field("ecommerce.transaction_id"),
        value=F.when(only_in_dollars, dollars).otherwise(local),
        currency=F.when(in_dollars, "USD").when(local.isNotNull() | has_prices, currency),
        value_usd=dollars,
        consent=F.when(consent.isin("yes", "no"), consent == "yes"),
        device=field("device.category"),
        os=field("device.operating_system"),
        browser=field("device.web_info.browser"),
        country=field("geo.country"),
        channel=channel_of(collected("manual_medium", "medium"), url, collected("manual_source", "source"), click_id),
        tie_break=F.concat_ws(".", *(F.lpad(number, 19, "0") for number in batch)),
    )


def _recognises(file: LogFile) -> bool:
    return (file.is_parquet or bool(_first_lines(file))) and not _missing_columns(file)


def _superseded(names: Collection[str]) -> set[str]:
    """Return the intraday and fresh files for which a more final export of the same day and property exists."""
    finality = {"intraday_": 0, "fresh_": 1, None: 2}
    tables = {}
    for name in names:
        if found := _TABLE_NAME.search(name):
            dataset = re.search(r"analytics_\d+", name)
            tables[name] = ((dataset and dataset[0], found[2]), finality[found[1]])
    most_final = dict(sorted(tables.values(), key=lambda table: table[1]))
    return {name for name, (day, rank) in tables.items() if rank < most_final[day]}


FORMAT = Format(read, _recognises, _MAPPING, superseded=_superseded)
