"""Segment: the calls of its spec as JSON Lines, as its storage destinations write them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StringType, StructType

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.agents import unless_a_library
from intentcast.sources.channels import channel_of
from intentcast.sources.cleaning import EARLIEST, exact_id_of
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.formats.consent_categories import CONSENT_FIELDS, advertising_consent
from intentcast.sources.pages import page_of
from intentcast.sources.products import PRODUCT_COLUMNS, own_product, with_products
from intentcast.sources.reading.amounts import with_value
from intentcast.sources.reading.columns import lacking
from intentcast.sources.reading.tables import columns_of, read_table
from intentcast.sources.reading.times import typed_time
from intentcast.sources.rows import as_rows
from intentcast.spark import first_text, union

_NEEDS_ONE_OF = (("type",), ("anonymousId", "userId"), ("timestamp", "receivedAt"))
_TIMES = ("timestamp", "receivedAt")
_COLUMNS = ("type", "event", "messageId", "anonymousId", "userId", "name", "channel", *_TIMES)
_PRODUCT = ("product_id", "productId", "sku", "category", "name", "price", "quantity")
_FIELDS = {
    "context": (
        "page.url",
        "page.path",
        "page.search",
        "campaign.medium",
        "location.country",
        "userAgent",
        *CONSENT_FIELDS,
    ),
    "properties": ("url", "path", "order_id", "orderId", "revenue", "total", "currency", "products", *_PRODUCT),
}
_MOST_SECONDS_AHEAD = 600
_MAPPING = EventMapping(
    page_views=("page", "screen"),
    carts=("Product Added",),
    outcome_events=("Order Completed",),
    refunds=("Order Refunded", "Order Cancelled"),
    cart_removals=("Product Removed",),
    cart_views=("Cart Viewed", "Checkout Started"),
)


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    """Return `rows.ROW` for every call in the files. Raise if a file does not hold Segment calls."""
    alike = defaultdict(list)
    for file in files:
        if (columns := columns_of(file)) and (missing := lacking(columns, _NEEDS_ONE_OF)):
            raise UserError(
                f'No "{missing[0]}" in {file.name}, so it does not hold Segment calls.\n'
                "Use the JSON Lines of a storage destination, or change path or format under [logs]."
            )
        alike[frozenset(str(name).partition(".")[0] for name in columns if "." in str(name)) & {*_FIELDS}].append(file)
    calls = union([_calls(spark, group, nested) for nested, group in alike.items()])
    own, context = F.col("properties"), F.col("context")
    listed = F.from_json(own["products"], ArrayType(_texts_at(_PRODUCT)))
    is_track = F.col("type") == "track"
    event, order_id = (
        F.when(is_track, F.col("event")).otherwise(F.col("type")),
        first_text(own["order_id"], own["orderId"]),
    )
    calls = calls.withColumns({"products": listed, "event": event, "order_id": order_id})
    products = (own, F.get("products", 0))

    # Without a product id, `name` may be that of a page, a promotion or a person.
    item = _item(own)
    alone = own_product(item, F.when(item.isNotNull(), own["name"]), own["price"], own["quantity"])
    calls = with_products(calls, F.col("products"), F.when(is_track, alone), _MAPPING, logs)

    # On a track call, `properties.url` is the product's address and not the page that it was seen on.
    is_page, is_screen = F.col("type") == "page", F.col("type") == "screen"
    stated_page = F.when(is_page, _address(own)).when(is_screen, first_text("name", own["name"]))
    with_query = F.concat_ws("&", F.when(is_page, own["url"]), context["page"]["url"], context["page"]["search"])

    no_device = exact_id_of(F.col("anonymousId")).isNull()
    # A server-side call has the server's user agent, except a page call, which forwards the browser's.
    has_own_agent = no_device | (F.lower("channel").eqNullSafe("server") & ~is_page)
    return as_rows(
        with_value(calls.withColumn("value", first_text(own["revenue"], own["total"])), logs),
        visitor_id=F.col("anonymousId"),
        user_id=F.col("userId"),
        offline=no_device,
        time=F.col("time"),
        event=F.col("event"),
        event_id=F.col("messageId"),
        page=first_text(stated_page, _address(context["page"])),
        item=F.coalesce(*map(_item, products)),
        **{name: F.col(name) for name in PRODUCT_COLUMNS},
        category=first_text(*(product["category"] for product in products)),
        basket=F.col("products.category"),
        order_id=F.col("order_id"),
        value=F.col("value"),
        currency=F.when(F.coalesce("value", "items_value").isNotNull(), own["currency"]),
        consent=advertising_consent(context),
        country=context["location"]["country"],
        channel=channel_of(context["campaign"]["medium"], with_query),
        agent=F.when(~has_own_agent, unless_a_library(context["userAgent"])),
    )


def _item(product: Column) -> Column:
    return first_text(product["product_id"], product["productId"], product["sku"])


def _calls(spark: SparkSession, files: Sequence[LogFile], nested: Collection[str]) -> DataFrame:
    """Return the `_COLUMNS`, `time`, and a struct for each of `_FIELDS`, which is JSON text unless it is `nested`."""
    names = [*_COLUMNS]
    for parent, fields in _FIELDS.items():
        names += [f"{parent}.{field}" for field in fields] if parent in nested else [parent]
    keys = {name: name.replace(".", "__") for name in names}
    records = read_table(spark, files, {key: name for name, key in keys.items()}, keys.values(), times=_TIMES)

    def gathered(name: str, kind: DataType) -> Column:
        if not isinstance(kind, StructType):
            return F.col(keys[name])
        return F.struct(*(gathered(f"{name}.{field.name}", field.dataType).alias(field.name) for field in kind))

    kinds = {parent: _texts_at(fields) for parent, fields in _FIELDS.items()}
    return records.withColumn("type", F.lower("type")).select(
        *("file", "line", "problem", *_COLUMNS),
        _time(records).alias("time"),
        *(
            (gathered if parent in nested else F.from_json)(parent, kind).alias(parent)
            for parent, kind in kinds.items()
        ),
    )


def _texts_at(names: Sequence[str]) -> StructType:
    """Return a struct that has a string at each of the dotted names."""
    kind = StructType()
    for first in dict.fromkeys(name.partition(".")[0] for name in names):
        below = [name.partition(".")[2] for name in names if name.startswith(f"{first}.")]
        kind.add(first, _texts_at(below) if below else StringType())
    return kind


def _address(page: Column) -> Column:
    """Return a page's `path`, or its `url` where that is the same path with a hash route."""
    path, url = page["path"], page["url"]
    adds_route = url.contains("#") & page_of(url).startswith(F.concat(F.lower(path), F.lit("#")))
    return first_text(F.when(adds_route, url), path, url)


def _time(records: DataFrame) -> Column:
    """Return `timestamp`, or `receivedAt` if the sender's clock gave an implausible time."""

    def parsed(name: str) -> Column:
        # Spark alone would take "10:00" for a time today.
        text = F.when(F.col(name).rlike(r"^\d{4}-\d\d-\d\d"), F.col(name))
        return F.when(F.col(name).isNull(), typed_time(records, name, "UTC")).otherwise(text.try_cast("timestamp"))

    stated, received = map(parsed, _TIMES)
    ahead = F.unix_seconds(stated) - F.unix_seconds(received)
    believable = (stated >= EARLIEST) & (ahead <= _MOST_SECONDS_AHEAD)
    return F.when(believable, stated).otherwise(F.coalesce(received, stated))


def _recognises(file: LogFile) -> bool:
    # Any table may have a type, a user id and a timestamp, so a column specific to Segment is required too.
    columns = columns_of(file)
    return not lacking(columns, _NEEDS_ONE_OF) and not {"messageId", "anonymousId"}.isdisjoint(columns)


FORMAT = Format(read, _recognises, _MAPPING)
