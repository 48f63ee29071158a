"""The product columns of an event: `item_name`, `price` and `items_value`."""

from pyspark.sql import Column
from pyspark.sql import functions as F


def one_product(name: Column, price: Column, quantity: Column) -> dict[str, Column]:
    """Return the product columns of an event about one product. A missing quantity is 1."""
    return {"item_name": name, "price": price, "items_value": _rounded(price * F.coalesce(quantity, F.lit(1.0)))}


def listed_products(names: Column, prices: Column, quantities: Column, all_count: Column) -> dict[str, Column]:
    """Return the product columns from three arrays, which have an element for each product that an event lists.

    A product without a quantity counts once where `all_count` holds, and is otherwise left out.
    """
    usual = F.when(all_count, F.lit(1.0))
    counts = F.coalesce(quantities, F.array().cast("array<double>"))
    lines = F.zip_with(prices, counts, lambda price, quantity: price * F.coalesce(quantity, usual))
    total = F.aggregate(lines, F.lit(None).cast("double"), lambda so_far, line: F.coalesce(so_far + line, so_far, line))
    with_quantity = F.array_position(F.transform(quantities, lambda one: one.isNotNull()), True).cast("int") - 1
    first = F.when(all_count, 0).otherwise(with_quantity)
    return {"item_name": F.get(names, first), "price": F.get(prices, first), "items_value": _rounded(total)}


def _rounded(amount: Column) -> Column:
    return F.round(amount, 6)
