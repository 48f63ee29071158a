"""Who comes to the shop, when, and how far each visit gets.

A few people are in the market: they come back sooner and more often, and most of their visits are `focused`.
Focused visits make most of the purchases, yet are hardly longer than the others. What tells them apart is
their order and pace, which `clicks` draws.
"""

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.synthetic.shop import CATEGORIES, Dice, Shop

CHECKOUT = ("/basket", "/signin", "/details", "/payment", "/receipt")

# The share of carts that reach each page of the checkout.
_FOCUSED_REACH = (0.70, 0.52, 0.45, 0.38, 0.31)
_CASUAL_REACH = (0.40, 0.17, 0.10, 0.05, 0.02)

# The mean that results from this package's rates. It converts a number of events into a number of people.
_EVENTS_PER_PERSON = 11.4

# People start arriving this long before the logs do, so that the first day has its returning visitors.
_DAYS_BEFORE = 60


def _either(condition: str, then: Column | float, otherwise: Column | float) -> Column:
    return F.when(F.col(condition), then).otherwise(otherwise)


def _people(spark: SparkSession, shop: Shop) -> DataFrame:
    a_day = shop.events / shop.days / _EVENTS_PER_PERSON
    dice = Dice(shop, "id")
    household = F.floor(F.col("id") / 2) * 2
    shares_device = Dice(shop, household).chance("shares device", 0.02)
    return spark.range(round(a_day * (_DAYS_BEFORE + shop.days))).select(
        F.col("id").alias("person"),
        (F.col("id") / a_day - _DAYS_BEFORE).alias("arrival"),
        F.when(shares_device, household).otherwise(F.col("id")).alias("device_owner"),
        dice.chance("in market", 0.12).alias("in_market"),
        dice.chance("second device", 0.15).alias("has_second_device"),
        dice.chance("account", 0.6).alias("has_account"),
        dice.chance("consent", 0.8).alias("consents"),
        dice.pick("category", *CATEGORIES).alias("wanted"),
    )


def _dated_visits(people: DataFrame, shop: Shop) -> DataFrame:
    returns = Dice(shop, "person").streak("returns", _either("in_market", 0.63, 0.4), most=15)
    dice = Dice(shop, "person", "visit")

    def days_away(before: Column) -> Column:
        wait = Dice(shop, "person", before).wait("away", _either("in_market", 6, 8))
        return F.when(before > 0, wait).otherwise(0.0)

    day = F.aggregate(F.sequence(F.lit(0), "visit"), F.col("arrival"), lambda day, n: day + days_away(n))
    # Traffic peaks at 16:00, and some visits run past midnight.
    hour = (4 + 12 * (dice.share("hour") + dice.share("more hours"))) % 24
    on_second_device = F.col("has_second_device") & (F.col("visit") > 0) & dice.chance("device", 0.5)
    return people.select("*", F.explode(F.sequence(F.lit(0), returns)).alias("visit")).select(
        "*",
        (F.floor(day) * 86_400 + hour * 3_600).alias("start"),
        F.when(on_second_device, -1 - F.col("person")).otherwise(F.col("device_owner")).alias("device"),
        dice.chance("focused", _either("in_market", 0.92, 0.02)).alias("focused"),
    )


def visits(spark: SparkSession, shop: Shop) -> DataFrame:
    """Return one row per visit, those before the first day included. `start` is in seconds from that day.

    A visit browses `pages` pages, adds to the cart on page `cart_page` (from 0) or not at all, and then sees
    the first `checkout` pages of `CHECKOUT`. From page `login_page` on, if any, it is logged in.
    """
    dice = Dice(shop, "person", "visit")
    stays = dice.chance("stays", _either("focused", 0.88, 0.75))
    pages = F.when(stays, 2 + dice.streak("pages", 0.76, most=30)).otherwise(1)

    # A focused visit ends in the cart. A casual one uses it as a wish list, and browses on.
    last_page = F.col("pages") - 1
    fills_cart = (last_page > 0) & dice.chance("cart", _either("focused", 0.38, 0.2))
    cart_page = _either("focused", last_page, dice.below("cart page", last_page))

    patience = dice.share("patience")
    reached = [
        F.col("cart_page").isNotNull() & (patience < _either("focused", focused, casual))
        for focused, casual in zip(_FOCUSED_REACH, _CASUAL_REACH, strict=True)
    ]

    after_signin = CHECKOUT.index("/signin") + 1
    login_page = F.when(dice.chance("logged in", _either("in_market", 0.2, 0.1)), 0).when(
        F.col("checkout") > after_signin, F.col("pages") + after_signin
    )
    channel = _either(
        "focused",
        dice.pick("channel", "organic", "organic", "cpc", "cpc", "email", "email", "(none)", "social"),
        dice.pick("channel", "organic", "organic", "cpc", "referral", "email", "social", "(none)", "social"),
    )
    return (
        _dated_visits(_people(spark, shop), shop)
        .where(F.col("start") < shop.days * 86_400)
        .withColumns({"pages": pages, "channel": channel})
        .withColumn("cart_page", F.when(fills_cart, cart_page))
        .withColumn("checkout", sum((step.cast("int") for step in reached), F.lit(0)))
        .withColumn("login_page", F.when(F.col("has_account"), login_page))
    )
