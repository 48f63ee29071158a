import pytest
from pyspark.sql import functions as F

from intentcast.config.orders import Revenue
from intentcast.purchases.currency import exchange_rate, first_rates
from tests.rows import day, event, events

AMOUNTS = [(10_000.0, "JPY", 65.0), (65.0, "USD", 65.0), (10.0, "EUR", None), (7.0, None, None)]


@pytest.mark.parametrize(
    ("settings", "currencies", "has_dollars", "currency", "values"),
    [
        ({}, ["EUR"], True, "EUR", [10_000, 65, 10, 7]),
        ({}, ["JPY", "USD"], True, "USD", [65, 65, None, None]),
        ({}, ["JPY", "USD"], False, None, [None] * 4),
        ({"currency": "eur"}, ["JPY", "USD"], True, "EUR", [None, None, 10, 7]),
        ({"currency": "EUR", "rates": {"usd": 0.8}}, ["JPY", "USD"], True, "EUR", [52, 52, 10, 7]),
    ],
)
def test_values_are_in_one_currency_or_else_empty(spark, settings, currencies, has_dollars, currency, values):
    rows = spark.createDataFrame(AMOUNTS, "value double, currency string, value_usd double")

    found, rate = exchange_rate(Revenue(**settings), currencies, has_dollars)

    assert (found, [row[0] for row in rows.select(F.round(F.col("value") * rate, 6)).collect()]) == (currency, values)


def test_prices_go_by_the_rate_of_their_currencys_first_converted_order(spark):
    orders = [("03-01", None), ("03-02", 65.0), ("03-03", 70.0)]
    rows = events(
        spark, [event("a", f"{on} 10:00", value=10_000.0, currency="JPY", value_usd=usd) for on, usd in orders]
    )

    _, rate = exchange_rate(Revenue(), ["JPY", "USD"], has_dollars=True)

    assert first_rates(rows.withColumn("rate", rate)) == {"JPY": (day("03-02"), 0.0065)}
