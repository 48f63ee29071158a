import numpy as np
import pandas as pd
import pytest

from intentcast.evaluation.gate import revenue_objections
from intentcast.evaluation.revenue import evaluate_revenue


def plain_gini(revenue, forecast):
    def area(score):
        found = np.cumsum(revenue[np.argsort(-score)]) / revenue.sum()
        return np.trapezoid([0, *found]) / len(found) - 0.5

    return area(forecast) / area(revenue)


def test_the_gini_and_the_total_are_the_exact_ones_and_the_gate_goes_by_them(spark):
    dice = np.random.default_rng(0)
    expected = dice.lognormal(2, 1, 3000)
    revenue = expected * dice.exponential(4, 3000) * (dice.random(3000) < 0.25)
    forecasts = {"good": expected, "noisy": expected * dice.lognormal(-1, 1.5, 3000), "high": expected * 5}
    rows = pd.DataFrame({"person_id": np.arange(3000).astype(str), "revenue": revenue} | forecasts)
    unknown = spark.createDataFrame(rows.head(50)).selectExpr("person_id", "cast(null as double) revenue", *forecasts)

    found = evaluate_revenue(spark.createDataFrame(rows).unionByName(unknown), list(forecasts))

    for name, forecast in forecasts.items():
        assert found[name].gini.value == pytest.approx(plain_gini(revenue, forecast), abs=0.002)
        assert found[name].predicted_over_actual.value == pytest.approx(forecast.sum() / revenue.sum())

    def objections(challenger, rule):
        return " ".join(revenue_objections({"challenger": found[challenger], "rule": found[rule]}))

    assert objections("good", "noisy") == objections("high", "high") == ""
    assert "ranks revenue worse than the rule" in objections("noisy", "good")
    assert "times the actual revenue" in objections("high", "good")
    assert evaluate_revenue(unknown, ["good"]) == {}
