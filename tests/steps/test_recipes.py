"""The manual's recipes on one night, each against pandas on the rows that were delivered."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from intentcast.steps.first_run import first_run
from tests.shop import read_table

NIGHT, LOGGED_DAYS = pd.Timestamp("2025-03-20"), 40
CATEGORIES = ["Shoes", "hats", "bags"]


def manuals_recipes():
    text = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
    return tomllib.loads("\n".join(re.findall(r"```toml\n(.*?)```", text, re.DOTALL)))["segments"]


def generated_visits(random):
    """Persons 0 to 199 are logged in on either of two devices, and the other 200 are guests with one."""
    keenness = random.gamma(0.8, size=400)
    for days_ago in reversed(range(LOGGED_DAYS)):
        for who in random.choice(400, 50, replace=False, p=keenness / keenness.sum()):
            start = NIGHT - pd.Timedelta(days=days_ago) + pd.Timedelta(minutes=int(random.integers(1400)))
            ids = {
                "visitor": f"d{who}-{random.integers(2 if who < 200 else 1)}",
                "user": f"u{who}" if who < 200 else "",
            }
            steps = ["view", "cart", "purchase"][: random.choice([1, 2, 3], p=[0.45, 0.3, 0.25])]
            product = {"category": random.choice(CATEGORIES), "value": random.choice([30, 50, 100, 150])}
            for minute, name in enumerate(steps):
                order = f"{days_ago}-{who}" if name == "purchase" else ""
                time = start + pd.Timedelta(minutes=2 * minute)
                yield ids | product | {"who": who, "time": time, "event": name, "page": "/", "order_id": order}


def generated_orders(random):
    """Orders of the last 300 days that the site did not log. Persons from 400 on have no device."""
    who = random.choice([*range(100, 200), *range(400, 500)], 300)
    days_ago = np.append([89, 90], random.integers(300, size=298))
    who[:2] = 500, 501
    return pd.DataFrame(
        {"who": who, "user_id": [f"u{one}" for one in who], "order_id": [f"shop-{n}" for n in range(300)]}
        | {"time": NIGHT + pd.to_timedelta(12 - 24 * days_ago, "h"), "value": random.integers(20, 900, 300)}
    )


def by_person(shop, table):
    rows = pd.DataFrame(read_table(shop.warehouse, table))
    return rows.set_index(rows.person_id.str.extract(r"(\d+)")[0].astype(int))


@pytest.mark.slow
def test_each_recipe_has_the_members_that_pandas_finds(shop):
    random, recipes = np.random.default_rng(1), manuals_recipes()
    log, orders = pd.DataFrame(generated_visits(random)), generated_orders(random)
    log.drop(columns="who").to_csv(shop.logs / "log.csv", index=False)
    orders.drop(columns="who").to_csv(shop.folder / "orders.csv", index=False)
    # This shop has fewer than 5,000 visitors, so only a smaller cap cuts anyone.
    recipes["most_valuable_50"] = recipes["most_valuable"] | {"max_size": 50}
    shop.set(logs={"columns": {name: name for name in log.columns.drop("who")}}, orders={"path": "orders.csv"})
    shop.set(segments=recipes, predictions={"targets": ["visitor", "churn", "customer"]}, training={"model": "rule"})

    with shop.run() as run:
        night = first_run(run).night

    members, scores, customers = (by_person(shop, name) for name in ("segments", "visitor_scores", "customer_scores"))
    scores = scores[~scores.index.duplicated()]
    log["days_ago"] = (NIGHT - log.time.dt.normalize()).dt.days
    recent, bought = log[log.days_ago < 28], pd.concat([log[log.event == "purchase"], orders])
    last_bought, spent = bought.groupby("who").time.max(), bought.groupby("who").value.sum()
    carts = recent[recent.event == "cart"]
    basket = carts[~(carts.time < carts.who.map(last_bought))].groupby("who").value.sum()
    high_value = set(spent.index[(spent.rank() - 0.5) / len(spent) >= 0.8])
    expected = {
        "abandoned_carts": set(carts.who[carts.days_ago < 3]) & set(basket.index[basket > 100]),
        "about_to_lapse": high_value & set(scores.index[scores.churn_probability >= 0.6]),
        "unlikely_to_reorder": high_value & set(customers.index[customers.probability <= 0.3]),
        "shoe_browsers": set(recent.who[recent.category == "Shoes"]) - set(bought.who[bought.category == "Shoes"]),
        "most_valuable": set(recent.who),
        "most_valuable_50": set(scores.expected_revenue.nlargest(50).index),
        "win_back": set(last_bought.index[(NIGHT - last_bought.dt.normalize()).dt.days >= 90]),
    }
    segments = {name: members[members.segment == name].drop_duplicates("person_id") for name in recipes}
    assert {name: set(rows.index) for name, rows in segments.items()} == expected
    assert {name: night.sizes[name].people for name in recipes} == {name: len(who) for name, who in expected.items()}
    assert all(expected.values())
    assert expected["win_back"] & {500, 501} == {501}

    assert segments["abandoned_carts"].score.to_dict() == basket[list(expected["abandoned_carts"])].to_dict()
    for name, table, horizon in (("most_valuable_50", scores, 7), ("win_back", customers, 28)):
        revenue = pytest.approx(table.expected_revenue[list(expected[name])].sum())
        assert (night.sizes[name].expected_revenue, night.sizes[name].horizon_days) == (revenue, horizon)

    def has_the_visitor_models_reasons(name):
        pairs = segments[name].join(segments["most_valuable"].reasons.rename("visitor_reasons"), how="inner")
        return (pairs.reasons == pairs.visitor_reasons).mean() > 0.5

    names = ("shoe_browsers", "about_to_lapse", "unlikely_to_reorder")
    assert [has_the_visitor_models_reasons(name) for name in names] == [True, False, False]
