"""The shop's traffic as its own systems would export it: GA4 events, and a customer table."""

from datetime import UTC, datetime, time

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.synthetic.catalogue import CURRENCY
from intentcast.synthetic.shop import Dice, Shop

_PLATFORMS = (
    *("desktop/Windows/Chrome", "desktop/Windows/Edge", "desktop/Macintosh/Safari", "tablet/iOS/Safari"),
    *("mobile/iOS/Safari", "mobile/Android/Chrome") * 2,
)
_COUNTRIES = ("United States",) * 5 + ("Canada", "United Kingdom", "Germany")


def _time(shop: Shop, micros: Column) -> Column:
    midnight = datetime.combine(shop.first_day, time(), UTC)
    return F.timestamp_micros(micros + int(midnight.timestamp()) * 1_000_000)


def _user_id() -> Column:
    return F.format_string("u%07d", "person")


def _struct(**fields: Column) -> Column:
    return F.struct(*(value.alias(name) for name, value in fields.items()))


def _parameter(key: str, text: Column) -> Column:
    return _struct(key=F.lit(key), value=_struct(string_value=text))


def ga4_events(clicks: DataFrame, shop: Shop) -> DataFrame:
    """Return the clicks of the shop's days, in the columns of the BigQuery export."""
    when = _time(shop, F.col("micros"))
    dice = Dice(shop, "device")
    platform = F.split(dice.pick("platform", *_PLATFORMS), "/")
    client_id = F.format_string("%d.%d", dice.below("id", 2**31), dice.below("more id", 2**31))
    location = _parameter("page_location", F.concat(F.lit("https://shop.example.com"), "path"))
    currency = F.when(F.col("price").isNotNull(), _parameter("currency", F.lit(CURRENCY)))
    details = {name: F.col(name) for name in ("item_name", "price", "quantity")}
    item = _struct(item_id=F.col("item"), item_category=F.col("category"), **details)
    order_id = F.when(F.col("revenue").isNotNull(), F.format_string("T%d-%d", "person", "visit"))
    ads_storage = F.when(F.col("consents"), "Yes").when(~F.col("consents"), "No").otherwise("Unset")
    return clicks.where(F.col("micros").between(0, shop.days * 86_400_000_000 - 1)).select(
        F.date_format(when, "yyyyMMdd").alias("event_date"),
        F.unix_micros(when).alias("event_timestamp"),
        F.col("event").alias("event_name"),
        F.array_compact(F.array(location, currency)).alias("event_params"),
        F.when(F.col("logged_in"), _user_id()).alias("user_id"),
        F.when(F.col("device").isNotNull(), client_id).alias("user_pseudo_id"),
        _struct(analytics_storage=F.lit("Yes"), ads_storage=ads_storage).alias("privacy_info"),
        _struct(category=platform[0], operating_system=platform[1], web_info=_struct(browser=platform[2])).alias(
            "device"
        ),
        _struct(country=Dice(shop, "person").pick("country", *_COUNTRIES)).alias("geo"),
        _struct(manual_medium=F.col("channel")).alias("collected_traffic_source"),
        _struct(transaction_id=order_id, purchase_revenue=F.col("revenue")).alias("ecommerce"),
        F.when(F.col("item").isNotNull(), F.array(item)).otherwise(F.array()).alias("items"),
        (F.col("event") != "page_view").cast("long").alias("batch_event_index"),
    )


def customers(visits: DataFrame, shop: Shop) -> DataFrame:
    """Return everyone who has logged in, valid from the day on which they first did."""
    dice = Dice(shop, "person")
    first_logins = (
        visits.where(F.col("login_page").isNotNull()).groupBy("person", "consents").agg(F.min("start").alias("start"))
    )
    # 555-0100 to 555-0199 are reserved for fiction in every area code.
    area, line = 201 + F.floor(F.col("person") / 100) % 790, F.col("person") % 100
    return first_logins.select(
        _user_id().alias("user_id"),
        F.to_date(_time(shop, (F.col("start") * 1e6).cast("long"))).alias("valid_from"),
        (18 + dice.below("age", 30) + dice.below("more age", 30)).alias("age"),
        dice.pick("region", "north", "east", "south", "west").alias("region"),
        dice.pick("plan", "basic", "basic", "basic", "plus").alias("plan"),
        F.concat(_user_id(), F.lit("@example.com")).alias("email"),
        F.format_string("+1 %d 555 01%02d", area, line).alias("phone"),
        F.col("consents").alias("consent"),
    )
