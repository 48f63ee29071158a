"""The shop's products. Each is known by its category and its number, and has a name and a price."""

from pyspark.sql import Column
from pyspark.sql import functions as F

CURRENCY = "USD"

# What each category sells, and the price of its cheapest product.
_RANGES = {
    "bags": ("Backpack", 24),
    "camping": ("Tent", 80),
    "cycling": ("Helmet", 30),
    "jackets": ("Jacket", 55),
    "running": ("Running Shirt", 12),
    "shoes": ("Hiking Shoes", 45),
}
_MODELS = ("Meadow", "Brook", "Forest", "Canyon", "Ridge", "Tundra", "Glacier", "Summit")

CATEGORIES = tuple(_RANGES)
ITEMS_PER_CATEGORY = len(_MODELS)


def name_of(category: Column, number: Column) -> Column:
    """Return the name of a category's product. Their numbers count from 1."""
    nouns = [noun for noun, _ in _RANGES.values()]
    return F.concat_ws(" ", F.element_at(F.lit(list(_MODELS)), number), _of_category(nouns, category))


def price_of(category: Column, number: Column) -> Column:
    """Return the price of a category's product. Each number adds a fifth of the lowest price."""
    lowest = _of_category([price for _, price in _RANGES.values()], category)
    return F.round(lowest * (1 + (number - 1) / 5)) - 0.05


def _of_category(values: list[str] | list[int], category: Column) -> Column:
    return F.element_at(F.map_from_arrays(F.lit(list(CATEGORIES)), F.lit(values)), category)
