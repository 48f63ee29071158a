"""Live accuracy of `churn`, `customer` and revenue, from the night to `monitor`, `status` and the next report."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from intentcast import Project
from intentcast.cli.render import render
from intentcast.models.amount import Amount
from intentcast.models.bundle import Bundle
from intentcast.models.forecast import Forecast
from intentcast.models.rule import INPUTS, Rule
from intentcast.registry.champions import register_rule
from intentcast.reporting.monitor_metrics import metrics
from intentcast.schemas import Target
from intentcast.steps.monitor import monitor
from tests.rows import day
from tests.steps.orders import deliver, with_orders

NIGHT = day("03-01")


def a_month_of_logs(shop):
    """Deliver the days up to 29 March, and return the visits and orders. The higher an id, the keener the person."""
    dice, people = np.random.default_rng(0), np.arange(400)
    keenness, rows = (people / 400) ** 2, []
    for on in (NIGHT + timedelta(days) for days in range(-6, 29)):
        visitors, buyers = (people[dice.random(400) < share * keenness + 0.01] for share in (0.4, 0.1))
        orders = [f"u{who},{on}-{who},{who + 100}," for who in buyers]
        deliver(shop, f"{on:%m-%d}", *(f"v{who},10:00" for who in visitors), orders=orders)
        rows += [(f"v{who}", on, 0) for who in visitors] + [(f"user:u{who}", on, who + 100) for who in buyers]
    return pd.DataFrame(rows, columns=["person_id", "day", "value"])


def serve(run, target, weights, forecast):
    rule = Rule(inputs=INPUTS[target], intercept=0, weights=weights)
    register_rule(run, target, rule, day("02-28"), forecast.added_to(Bundle.of(rule)))


def gini(actual, forecast):
    def area(ranking):
        tied = pd.DataFrame({"actual": actual, "people": 1}).groupby(-ranking).sum()
        return 2 * (tied.people * (tied.actual.cumsum() - tied.actual / 2)).sum() / len(actual) / actual.sum() - 1

    return area(forecast) / area(actual)


@pytest.mark.slow
def test_churn_customers_and_revenue_agree_with_pandas_and_their_alarms_reach_status_and_the_report(shop, capsys):
    with_orders(shop).set(predictions={"targets": ["churn", "customer"]})
    log = a_month_of_logs(shop)
    shop.sessionize()
    with shop.run() as run:
        # The churn rule ranks the wrong way round, and the amount is a tenth of a typical order's.
        serve(run, Target.CHURN, (0.1, -1, 0), Forecast(is_complement=True))
        amount = Amount(weights={"past_revenue": 0.2}, intercept=math.log(12), highest=1000)
        serve(run, Target.CUSTOMER, (-0.1, 2, 0), Forecast(amount=amount))
    shop.night("03-01")
    shop.night("03-29")
    with shop.run() as run:
        result = monitor(run)
    found = metrics(result.findings["purchase"])

    def scores(table, horizon):
        rows = pd.read_parquet(shop.warehouse / f"{table}/day={NIGHT}")
        spent = log[log.day.between(NIGHT + timedelta(1), NIGHT + timedelta(horizon))].groupby("person_id").value.sum()
        return rows.assign(seen=rows.person_id.isin(spent.index), spent=rows.person_id.map(spent).fillna(0))

    visitors, customers = scores("visitor_scores", 7).dropna(subset="churn_probability"), scores("customer_scores", 28)
    expected = {
        "churn/live/scores": len(visitors),
        "churn/live/auc": roc_auc_score(~visitors.seen, visitors.churn_probability),
        "churn/live/predicted_over_actual": (1 - visitors.churn_probability).sum() / visitors.seen.sum(),
        "customer/live/buyers": customers.seen.sum(),
        "customer/live/auc": roc_auc_score(customers.seen, customers.probability),
        "customer/live/predicted_over_actual": customers.probability.sum() / customers.seen.sum(),
        "customer/live/revenue/gini": gini(customers.spent, customers.expected_revenue),
        "customer/live/revenue/predicted_over_actual": customers.expected_revenue.sum() / customers.spent.sum(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.02)
    churn, customer = result.alarms
    assert churn.startswith("The churn model needs retraining. It ranks little better than chance")
    assert customer.endswith("times the actual revenue.")

    shop.night("03-29")
    status = Project(shop.config).status()
    render(status)
    report, console = (shop.warehouse / "reports/2025-03-29.html").read_text(), capsys.readouterr().out
    alarms = {target: model.alarms() for target, model in result.findings["purchase"].models.items()}

    assert {one.target: one.alarms for one in status.models} == alarms
    assert all(alarm in report for own in alarms.values() for alarm in own)
    assert "Of the customers scored on 1 March" in report
    assert f"live AUC {found['churn/live/auc']:.3f}" in " ".join(console.split())


def test_a_night_without_any_model_has_a_report_and_monitor_says_what_was_skipped(shop, capsys):
    with_orders(shop).set(predictions={"targets": ["customer"]})
    deliver(shop, "03-01", "ann,10:00", orders=["bob,A,20,"])

    shop.night("03-01")
    with shop.run() as run:
        result = monitor(run)

    assert (result.alarms, result.findings["purchase"].skipped) == ([], [Target.CUSTOMER])
    assert "The customer target was skipped" in capsys.readouterr().out
    assert "There is no model yet" in (shop.warehouse / "reports/2025-03-01.html").read_text()
