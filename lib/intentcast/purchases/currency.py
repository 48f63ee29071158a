"""Converts amounts to the site's one currency."""

from collections.abc import Collection
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.orders import Revenue

USD = "USD"
_MOST_CURRENCIES = 300


def exchange_rate(settings: Revenue, currencies: Collection[str], has_dollars: bool) -> tuple[str | None, Column]:
    """Return the site's currency, and the factor that converts an event's amounts to it. The factor is null if unknown.

    `currencies` are all that the orders name. `has_dollars` says whether the log also gives amounts in dollars.
    """
    own = F.col("currency")
    if settings.currency is None and len(currencies) <= 1:
        return next(iter(currencies), None), F.lit(1.0)
    if settings.currency is None and not has_dollars:
        return None, F.lit(None).cast("double")

    currency = settings.currency or USD
    rates = settings.rates | {currency: 1.0}
    # An amount without a currency is in the site's own, which is known only if the settings name it.
    rate = F.when(own.isNull(), F.lit(settings.currency and 1.0).cast("double"))
    for code, factor in rates.items():
        rate = rate.when(own == code, factor)
    if USD in rates:
        rate = rate.otherwise(F.try_divide("value_usd", "value") * rates[USD])
    return currency, F.when(F.col("value") == 0, 1.0).otherwise(rate)


def first_rates(orders: DataFrame) -> dict[str, tuple[date, float]]:
    """Return the `day` and the `rate` of each currency's first order. Prices have no rate of their own."""
    rated = orders.where((F.col("value") != 0) & (F.col("rate") > 0) & F.col("currency").isNotNull())
    firsts = rated.groupBy("currency").agg(F.min(F.struct("day", "time", "rate")).alias("first"))
    found = firsts.orderBy("first", "currency").select("currency", "first.day", "first.rate").limit(_MOST_CURRENCIES)
    return {code: (day, rate) for code, day, rate in found.collect()}
