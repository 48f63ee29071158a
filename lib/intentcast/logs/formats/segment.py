"""Segment: the calls of its spec as JSON Lines, as its storage destinations write them."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.logs.cleaning import EARLIEST, tidy
from intentcast.logs.files import LogFile
from intentcast.logs.format import Format
from intentcast.logs.reading.amounts import with_value
from intentcast.logs.reading.columns import lacking
from intentcast.logs.reading.tables import columns_of, read_table
from intentcast.logs.rows import as_rows
from intentcast.schemas import Meaning
from intentcast.spark import first_text

_NEEDS_ONE_OF = (("type",), ("anonymousId", "userId"), ("timestamp", "receivedAt"))
_COLUMNS = (
    *("type", "event", "messageId", "anonymousId", "userId"),
    *("timestamp", "receivedAt", "context", "properties"),
)
_CONTEXT = """
    page struct<url: string, path: string>, campaign struct<medium: string>,
    location struct<country: string>, userAgent string
"""
_PRODUCT = "product_id string, productId string, sku string, category string"
_PROPERTIES = f"""
    url string, path string, order_id string, orderId string, revenue string, total string,
    {_PRODUCT}, products array<struct<{_PRODUCT}>>
"""
_MOST_SECONDS_AHEAD = 600


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    for file in files:
        if (columns := columns_of(file)) and (missing := lacking(columns, _NEEDS_ONE_OF)):
            raise UserError(
                f'No "{missing[0]}" in {file.name}, so it does not hold Segment calls.\n'
                "Use the JSON Lines of a storage destination, or change path or format under [logs]."
            )
    calls = read_table(spark, files, {name: name for name in _COLUMNS}, optional=_COLUMNS).withColumns(
        {
            "type": F.lower("type"),
            "context": F.from_json("context", _CONTEXT),
            "properties": F.from_json("properties", _PROPERTIES),
        }
    )
    own, context = F.col("properties"), F.col("context")
    products = (own, F.get(own["products"], 0))

    # On a track call, `properties.url` is the product's address and not the page that it was seen on.
    stated_page = F.when(F.col("type") == "page", first_text(own["path"], own["url"]))
    from_server = tidy(F.col("anonymousId")).isNull()
    return as_rows(
        with_value(calls.withColumn("value", first_text(own["revenue"], own["total"])), logs),
        visitor_id=F.col("anonymousId"),
        user_id=F.col("userId"),
        offline=from_server,
        time=_time(),
        event=F.when(F.col("type") == "track", F.col("event")).otherwise(F.col("type")),
        event_id=F.col("messageId"),
        page=first_text(stated_page, context["page"]["path"], context["page"]["url"]),
        item=first_text(*(product[key] for product in products for key in ("product_id", "productId", "sku"))),
        category=first_text(*(product["category"] for product in products)),
        basket=own["products"]["category"],
        order_id=first_text(own["order_id"], own["orderId"]),
        value=F.col("value"),
        country=context["location"]["country"],
        channel=context["campaign"]["medium"],
        # A server's agent is its HTTP library, which would pass for a bot.
        agent=F.when(~from_server, context["userAgent"]),
    )


def _time() -> Column:
    """`timestamp` rests on the sender's clock, so Segment's own stands in where it cannot be right."""
    # Spark alone would take "10:00" for a time today.
    stated, received = (
        F.when(F.col(name).rlike(r"^\d{4}-\d\d-\d\d"), F.col(name)).try_cast("timestamp")
        for name in ("timestamp", "receivedAt")
    )
    ahead = F.unix_seconds(stated) - F.unix_seconds(received)
    believable = (stated >= EARLIEST) & (ahead <= _MOST_SECONDS_AHEAD)
    return F.when(believable, stated).otherwise(F.coalesce(received, stated))


def _recognises(file: LogFile) -> bool:
    # Any table may have a type, a user id and a timestamp.
    columns = columns_of(file)
    return not lacking(columns, _NEEDS_ONE_OF) and not {"messageId", "anonymousId"}.isdisjoint(columns)


FORMAT = Format(
    read,
    _recognises,
    Meaning(page_views=("page", "screen"), carts=("Product Added",), outcome_events=("Order Completed",)),
)
