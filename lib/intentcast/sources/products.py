"""The product columns of an event: `item_name`, `price` and `items_value`."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Source
from intentcast.sources.reading.amounts import amount_of

PRODUCT_COLUMNS = ("item_name", "price", "items_value")


def priced(price: Column, quantity: Column) -> dict[str, Column]:
    """Return `price` and `items_value` for an event about one product. A missing quantity is 1."""
    return {"price": price, "items_value": _rounded(price * F.coalesce(quantity, F.lit(1.0)))}


def listed_products(names: Column, prices: Column, quantities: Column, all_count: Column) -> dict[str, Column]:
    """Return the product columns from three arrays, which have an element for each product that an event lists.

    A product without a quantity counts once if it is the only one or if `all_count` holds. Otherwise it is left out.
    """
    all_count |= F.greatest(F.size(names), F.size(prices)) == 1
    usual = F.when(all_count, F.lit(1.0))
    counts = F.coalesce(quantities, F.array().cast("array<double>"))
    lines = F.zip_with(prices, counts, lambda price, quantity: price * F.coalesce(quantity, usual))
    total = F.aggregate(lines, F.lit(None).cast("double"), lambda so_far, line: F.coalesce(so_far + line, so_far, line))
    with_quantity = F.array_position(F.transform(quantities, lambda one: one.isNotNull()), True).cast("int") - 1
    first = F.when(all_count, 0).otherwise(with_quantity)
    return {"item_name": F.get(names, first), "price": F.get(prices, first), "items_value": _rounded(total)}


def with_products(records: DataFrame, listed: Column, own: Column, names: EventMapping, source: Source) -> DataFrame:
    """Add the product columns to a tracker's records, which have `event` and `order_id`.

    They come from the array `listed` or, if that is empty, from the event's `own` product. A product is a struct with
    the texts `name`, `price` and `quantity`. An amount that cannot be read is null, and stops no run.
    """
    keys = ("name", "price", "quantity")
    alone = F.when(own.isNotNull(), F.array(own))
    texts = {key: F.when(F.size(listed) > 0, listed[key]).otherwise(alone[key]) for key in keys}
    prices, quantities = (F.transform(texts[key], lambda text: amount_of(text, source)) for key in keys[1:])
    parsed = records.withColumns({"item_names": texts["name"], "prices": prices, "quantities": quantities})

    of_a_cart = (*names.carts, *names.cart_removals, *names.cart_views, *names.outcome_events, *names.refunds)
    all_count = F.col("event").isin(*of_a_cart) | F.col("order_id").isNotNull()
    return parsed.withColumns(listed_products(F.col("item_names"), F.col("prices"), F.col("quantities"), all_count))


def own_product(item: Column, name: Column, price: Column, quantity: Column) -> Column:
    """Return an event's properties as a product, or null if they have no `item` id and no price."""
    product = F.struct(name.alias("name"), price.alias("price"), quantity.alias("quantity"))
    return F.when(item.isNotNull() | price.isNotNull(), product)


def _rounded(amount: Column) -> Column:
    return F.round(amount, 6)
