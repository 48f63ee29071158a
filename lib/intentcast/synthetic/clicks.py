"""Generates each visit's pages, their order and dwell times, and the events that they fire."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.synthetic.catalogue import CATEGORIES, ITEMS_PER_CATEGORY, name_of, price_of
from intentcast.synthetic.shop import Dice, Shop
from intentcast.synthetic.visits import CHECKOUT

_LONGEST_PAUSE = 1_200


def _pause(shop: Shop, page: Column) -> Column:
    """Return the seconds that pass before a page. A focused visitor reads, and a casual one skims."""
    usual = F.when(page >= F.col("pages"), 35).when(F.col("focused"), 55).otherwise(9)
    temperament = 0.6 + 0.8 * Dice(shop, "person").share("temperament")
    spread = 0.4 + Dice(shop, "person", "visit", page).wait("pause", 0.8)
    return F.when(page > 0, F.least(usual * temperament * spread, F.lit(_LONGEST_PAUSE))).otherwise(0.0)


def _pages(visits: DataFrame, shop: Shop) -> DataFrame:
    dice = Dice(shop, "person", "visit", "page")
    page, focused = F.col("page"), F.col("focused")
    in_checkout = page >= F.col("pages")

    # A focused visit moves from lists to products and help pages. A casual one moves the other way.
    early = page < 2
    lists, products = ("list", "list", "home", "search", "product"), ("product",) * 3 + ("help", "list")
    kind = (
        F.when(in_checkout, "checkout")
        .when(page == F.col("cart_page"), "product")
        .when(focused & early, dice.pick("kind", *lists))
        .when(focused, dice.pick("kind", *products))
        .when(early, dice.pick("kind", *products, "home", "sale"))
        .otherwise(dice.pick("kind", *lists, "product", "sale"))
    )
    # The checkout is about the product that was put in the cart, so it repeats that page's draws.
    product = Dice(shop, "person", "visit", F.when(in_checkout, F.col("cart_page")).otherwise(page))
    keeps_to_category = product.chance("keeps", F.when(focused, 0.9).otherwise(0.25))
    category = F.when(keeps_to_category, F.col("wanted")).otherwise(product.pick("category", *CATEGORIES))
    seconds = F.aggregate(F.sequence(F.lit(0), page), F.col("start"), lambda now, n: now + _pause(shop, n))

    kind_is = F.col("kind").eqNullSafe
    path = (
        F.when(kind_is("checkout"), F.get(F.lit(list(CHECKOUT)), page - F.col("pages")))
        .when(kind_is("product"), F.format_string("/%s/%d", "category", "number"))
        .when(kind_is("list"), F.format_string("/%s", "category"))
        .when(kind_is("help"), dice.pick("help", "/delivery", "/returns", "/sizes"))
        .when(kind_is("home"), "/")
        .otherwise(F.format_string("/%s", "kind"))
    )
    all_pages = F.sequence(F.lit(0), F.col("pages") + F.col("checkout") - 1)
    return (
        visits.select("*", F.explode(all_pages).alias("page"))
        .withColumns({"kind": kind, "category": category, "seconds": seconds})
        .withColumn("number", 1 + product.below("item", ITEMS_PER_CATEGORY))
        .withColumn("path", path)
    )


def clicks(visits: DataFrame, shop: Shop) -> DataFrame:
    """Return one row per event, those after the last day included. `micros` counts from the first day."""

    def fires(event: str, condition: Column, micros_later: int) -> Column:
        return F.when(condition, F.struct(F.lit(event).alias("event"), F.lit(micros_later).alias("delay")))

    page, event = F.col("page"), F.col("event")
    events = F.array(
        fires("page_view", F.lit(True), 0),
        fires("view_item", F.col("kind") == "product", 0),
        fires("add_to_cart", page == F.col("cart_page"), 1_500_000),
        fires("begin_checkout", F.col("path") == "/signin", 0),
        fires("purchase", F.col("path") == CHECKOUT[-1], 1_000),
    )
    about_item, product = event != "page_view", (F.col("category"), F.col("number"))
    price = F.round(price_of(*product), 2)
    # Most people buy one of a thing, and a few usually buy several.
    buys_another = 0.01 + 0.85 * Dice(shop, "person").share("appetite") ** 4
    quantity = 1 + Dice(shop, "person", "visit").streak("quantity", buys_another, most=9)
    # A visit that began the evening before can reach into the first day.
    recent = visits.where(F.col("start") > -86_400)
    return (
        _pages(recent, shop)
        .select("*", F.inline(F.array_compact(events)))
        .select(
            *("person", "visit", "device", "consents", "channel", "event", "path"),
            ((F.col("seconds") * 1e6).cast("long") + F.col("delay")).alias("micros"),
            F.coalesce(page >= F.col("login_page"), F.lit(False)).alias("logged_in"),
            F.when(about_item, F.format_string("%s-%d", "category", "number")).alias("item"),
            F.when(about_item, F.col("category")).alias("category"),
            F.when(about_item, name_of(*product)).alias("item_name"),
            F.when(about_item, price).alias("price"),
            F.when(about_item & (event != "view_item"), quantity).alias("quantity"),
            F.when(event == "purchase", F.round(price * quantity, 2)).alias("revenue"),
        )
    )
