"""Who comes to the shop, when, and how far each visit gets.

A few people are in the market: they come back sooner and more often, and most of their visits are `focused`.
Focused visits make most of the purchases, yet are hardly longer than the others. What tells them apart is
their order and pace, which `clicks` draws.

A shop may also have regulars, who keep coming for months, each at their own pace, until they lapse.
"""

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.spark import union
from intentcast.synthetic.catalogue import CATEGORIES
from intentcast.synthetic.shop import Dice, Shop

CHECKOUT = ("/basket", "/signin", "/details", "/payment", "/receipt")

# The share of carts that reach each page of the checkout.
_FOCUSED_REACH = (0.70, 0.52, 0.45, 0.38, 0.31)
_CASUAL_REACH = (0.40, 0.17, 0.10, 0.05, 0.02)

# The mean that results from this package's rates. It converts a number of events into a number of people.
_EVENTS_PER_PERSON = 11.4

# People start arriving this long before the logs do, so that the first day has its returning visitors.
_DAYS_BEFORE = 60

# A regular's mean number of days between visits is log-uniform in this range.
_REGULAR_GAPS = (1.5, 15)
# On average, a regular lapses after this many days, and has had this many events by then.
_REGULAR_DAYS = 90
_EVENTS_PER_REGULAR = 195


def _either(condition: str, then: Column | float, otherwise: Column | float) -> Column:
    return F.when(F.col(condition), then).otherwise(otherwise)


def _arrivals(spark: SparkSession, shop: Shop) -> DataFrame:
    """Return each person's `id`, the day of their `arrival`, and whether they are a `regular`."""
    events, first, parts = shop.events / shop.days, 0, []
    kinds = [(False, events * (1 - shop.regulars_share) / _EVENTS_PER_PERSON, _DAYS_BEFORE)]
    if shop.regulars_share:
        kinds.append((True, events * shop.regulars_share / _EVENTS_PER_REGULAR, 4 * _REGULAR_DAYS))
    for regular, a_day, before in kinds:
        count = round(a_day * (before + shop.days))
        arrival = (F.col("id") - first) / a_day - before
        parts.append(spark.range(first, first + count).withColumns({"arrival": arrival, "regular": F.lit(regular)}))
        first += count
    return union(parts)


def _people(spark: SparkSession, shop: Shop) -> DataFrame:
    dice, regular = Dice(shop, "id"), F.col("regular")
    household = F.floor(F.col("id") / 2) * 2
    shares_device = Dice(shop, household).chance("shares device", 0.02)
    in_market, (shortest, longest) = dice.chance("in market", 0.12), _REGULAR_GAPS
    own_gap = shortest * (longest / shortest) ** dice.share("gap")
    return _arrivals(spark, shop).select(
        F.col("id").alias("person"),
        "arrival",
        "regular",
        F.when(shares_device, household).otherwise(F.col("id")).alias("device_owner"),
        (regular | in_market).alias("in_market"),
        F.when(regular, own_gap).when(in_market, 6).otherwise(8).alias("gap"),
        dice.chance("second device", 0.15).alias("has_second_device"),
        (regular | dice.chance("account", 0.6)).alias("has_account"),
        dice.chance("consent", 0.8).alias("consents"),
        dice.pick("category", *CATEGORIES).alias("wanted"),
    )


def _dated_visits(people: DataFrame, shop: Shop) -> DataFrame:
    person = Dice(shop, "person")
    returns = _either(
        "regular",
        person.streak("returns", _REGULAR_DAYS / (_REGULAR_DAYS + F.col("gap")), most=300),
        person.streak("returns", _either("in_market", 0.63, 0.4), most=15),
    )
    dice = Dice(shop, "person", "visit")

    def days_away(before: Column) -> Column:
        wait = Dice(shop, "person", before).wait("away", F.col("gap"))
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


def _with_purchase_factor(checkout: Column, shop: Shop) -> Column:
    """Return the number of checkout pages, once a random part of the carts has changed its outcome."""
    factor, dice = shop.purchase_factor, Dice(shop, "person", "visit")
    if factor == 1:
        return checkout
    applies = F.lit(True)
    if shop.factor_from:
        applies = F.col("start") >= (shop.factor_from - shop.first_day).days * 86_400
    if factor < 1:
        gives_up = (checkout == len(CHECKOUT)) & dice.chance("gives up", 1 - factor)
        return checkout - (applies & gives_up).cast("int")
    bought = _either("focused", _FOCUSED_REACH[-1], _CASUAL_REACH[-1])
    is_won = F.col("cart_page").isNotNull() & dice.chance("won", (factor - 1) * bought / (1 - bought))
    return F.when(applies & is_won, len(CHECKOUT)).otherwise(checkout)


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
        .withColumn("checkout", _with_purchase_factor(F.col("checkout"), shop))
        .withColumn("login_page", F.when(F.col("has_account"), login_page))
    )
