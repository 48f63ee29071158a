"""Churn, customers, revenue and the level, from logs to nights, on a generated shop whose purchase rate doubles."""

from datetime import date, timedelta

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import tomli_w

from intentcast import Project
from intentcast.schemas import FEATURES
from intentcast.synthetic.files import write_shop
from intentcast.synthetic.shop import Shop
from tests.shop import MANY_ROWS

pytestmark = pytest.mark.slow

FIRST = date(2025, 1, 1)
EVE = FIRST + timedelta(days=71)
"""The last day of the old rate, and of training."""
LATER = EVE + timedelta(days=4)
SETTINGS = {
    "logs": {"path": "logs", "format": "ga4"},
    "warehouse": {"path": "warehouse"},
    "predictions": {"targets": ["visitor", "churn", "customer"]},
    "training": {"model": "lightgbm", "others_per_buyer": 8},
    "gate": {"training_buyers": 50},
    "tracking": {"uri": "local"},
}


@pytest.fixture(scope="module")
def site(spark, tmp_path_factory):
    for name, value in MANY_ROWS.items():
        spark.conf.set(name, value)
    folder = tmp_path_factory.mktemp("targets")
    shop = Shop(FIRST, 83, 450_000, regulars_share=0.3, purchase_factor=2, factor_from=EVE + timedelta(days=1))
    write_shop(spark, shop, folder)
    (folder / "site.toml").write_text(tomli_w.dumps(SETTINGS))
    project = Project(folder / "site.toml", spark)
    project.sessionize()
    project.features()
    examples = {name: table(folder, f"{name}_examples") for name in ("visitor", "churn", "customer")}
    trained = {one.version.target: one for one in project.train(until=EVE)}
    for day in (EVE, LATER):
        project.nightly(day)
    return folder, project, trained, examples


def table(folder, name, day=None):
    rows = pd.read_parquet(folder / "warehouse" / name).astype({"day": str})
    return rows[rows["day"] == str(day)] if day else rows


def test_each_target_is_tested_and_revenue_with_it(site):
    _, _, trained, _ = site

    print(*(one.verdict for one in trained.values()), sep="\n")
    assert {target: bool(one.revenue) for target, one in trained.items()} == {
        "visitor": True,
        "churn": False,
        "customer": True,
    }
    assert trained["visitor"].is_champion
    assert all(one.slices["everyone"].models["challenger"].auc.low > 0.6 for one in trained.values())
    assert all(trained[target].revenue["challenger"].gini.low > 0.2 for target in ("visitor", "customer"))
    assert 0.75 < trained["visitor"].revenue["challenger"].predicted_over_actual.value < 1.33


def test_the_customer_model_that_serves_expects_about_what_the_last_labelled_week_brought(site):
    """The tested fit does not, since it has only this shop's first nine days, whose customers buy most often."""
    folder, _, _, examples = site
    week = examples["customer"].query(f"'{EVE - timedelta(days=35)}' < day <= '{EVE - timedelta(days=28)}'")
    scores = table(folder, "customer_scores", EVE)

    for forecast, actual in (("probability", "label"), ("expected_revenue", "revenue")):
        assert 0.6 < scores[forecast].mean() / np.average(week[actual], weights=week["weight"]) < 1.33


def test_the_forecast_follows_a_rate_that_doubles(site):
    folder, _, _, examples = site
    before, after = (table(folder, "visitor_scores", day).drop_duplicates("person_id") for day in (EVE, LATER))
    buyers = examples["visitor"].query(f"day == '{LATER}'")["label"].sum()
    [level] = after["level"].unique()
    uncorrected = 1 - (1 - after["probability"]) ** (1 / level)

    with_level, without = after["probability"].sum() / buyers, uncorrected.sum() / buyers
    print(f"Forecast over the {buyers} buyers: {with_level:.2f} at the level {level}, and {without:.2f} without it")
    assert 0.75 < before["level"].iloc[0] < 1.33
    assert without < 0.75 < with_level < 1.33


def test_the_published_churn_is_the_registered_models_at_the_stored_level(site):
    folder, _, _, examples = site
    cuts = examples["churn"].query(f"day == '{LATER}'").set_index("person_id")
    scores = table(folder, "visitor_scores", LATER).drop_duplicates("person_id").set_index("person_id")
    mlflow.set_tracking_uri(f"sqlite:///{folder}/warehouse/mlflow.db")
    try:
        raw = mlflow.pyfunc.load_model("models:/intentcast-churn@champion").predict(cuts[FEATURES.names].head(300))
    finally:
        mlflow.set_tracking_uri(None)

    published = scores["churn_probability"]
    np.testing.assert_allclose(published[cuts.index[:300]], raw ** scores["churn_level"].iloc[0], rtol=1e-6)
    assert published[cuts.index].mean() == pytest.approx(1 - cuts["label"].mean(), abs=0.04)
    assert 0 < published.count() < len(published)


def test_every_customer_is_scored_whether_or_not_they_have_visited(site):
    folder, _, _, _ = site
    customers, visitors = (table(folder, f"{name}_scores", LATER) for name in ("customer", "visitor"))
    orders = table(folder, "purchases").query(f"day <= '{LATER}'")

    assert customers["person_id"].is_unique
    assert (customers["orders"].sum(), customers["past_revenue"].sum()) == (
        len(orders),
        pytest.approx(orders["value"].sum()),
    )
    assert (customers[["probability", "expected_revenue"]] > 0).all(axis=None)
    assert 0.2 < customers["person_id"].isin(visitors["person_id"]).mean() < 0.8


def test_raw_events_get_the_nights_scores_with_its_level_and_the_long_memory(site):
    folder, project, _, _ = site
    events = table(folder, "events").query(f"'{LATER - timedelta(days=28)}' < day <= '{LATER}'")
    night = table(folder, "visitor_scores", LATER).set_index("visitor_id")["probability"]

    found = project.score_events(events, LATER).set_index("visitor_id")["probability"]

    np.testing.assert_allclose(found[night.index], night, rtol=1e-6)
