"""Customers' revenue in the next 28 days, on Online Retail, beside LightGBM in pandas. docs/results.md has the method.

uv run python -m tests.benchmarks.accuracy_retail orders.parquet FOLDER
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from intentcast import Project

CUTS = [date(2011, month, 1) for month in (8, 9, 10, 11)]
DAY, RESAMPLES = pd.Timedelta(days=1), 1000


def customers_at(orders, cut):
    """Each customer's counts before the instant `cut`, and their `revenue` in the 28 days from it."""
    past = orders[orders["time"] < cut].assign(age=lambda rows: (cut - rows["time"]) / DAY)
    found = past.groupby("visitor").agg(
        orders=("value", "size"),
        spend=("value", "sum"),
        mean=("value", "mean"),
        largest=("value", "max"),
        recency=("age", "min"),
        age=("age", "max"),
    )
    for days in (28, 91):
        recent = past[past["age"] <= days].groupby("visitor")["value"]
        found[f"orders_{days}"], found[f"spend_{days}"] = recent.size(), recent.sum()
    found["spend_a_day"] = found["spend"] / (found["age"] + 28)
    ahead = orders[(orders["time"] >= cut) & (orders["time"] < cut + 28 * DAY)]
    return found.assign(revenue=ahead.groupby("visitor")["value"].sum()).fillna(0)


def peers_at(orders, cut):
    """The actual revenue, and the forecasts of untuned LightGBM models that learn from six earlier periods."""
    now = customers_at(orders, cut)
    train = pd.concat(customers_at(orders, cut - back * 28 * DAY) for back in range(1, 7))
    inputs, bought = list(now.columns.drop("revenue")), train[train["revenue"] > 0]
    tweedie = lightgbm.LGBMRegressor(objective="tweedie", verbose=-1).fit(train[inputs], train["revenue"])
    chance = lightgbm.LGBMClassifier(verbose=-1).fit(train[inputs], train["revenue"] > 0)
    amount = lightgbm.LGBMRegressor(objective="gamma", verbose=-1).fit(bought[inputs], bought["revenue"])
    return now[["revenue"]].assign(
        tweedie=tweedie.predict(now[inputs]),
        two_parts=chance.predict_proba(now[inputs])[:, 1] * amount.predict(now[inputs]),
        past_spend=28 * now["spend"] / ((cut - orders["time"].min()) / DAY),
    )


def gini(revenue, forecast, copies):
    """The normalised Gini for each row of `copies`, which says how often each customer is in a resample."""

    def area(score):
        order = np.argsort(-score, kind="stable")
        people, money = copies[:, order], (copies * revenue)[:, order]
        return (people * (money.cumsum(1) - money / 2)).sum(1) / people.sum(1) / money.sum(1) - 0.5

    return area(forecast) / area(revenue)


def interval(values):
    return "{:.3f} ({:.3f} to {:.3f})".format(values[0], *np.percentile(values[1:], [2.5, 97.5]))


if __name__ == "__main__":
    source, folder = map(Path, sys.argv[1:])
    folder.mkdir(exist_ok=True)
    Project.init(source, folder / "site.toml", force=True)
    project, orders = Project(folder / "site.toml"), pd.read_parquet(source).astype({"visitor": str})
    everyone = pd.Index(orders["visitor"].unique())
    draws = np.random.default_rng(0).multinomial(len(everyone), np.full(len(everyone), 1 / len(everyone)), RESAMPLES)
    draws, ginis, ratios = np.vstack([np.ones(len(everyone)), draws]), {}, {}
    project.sessionize()
    for cut in CUTS:
        eve = cut - timedelta(days=1)
        print(">", cut, project.train(until=eve)[0].verdict)
        project.nightly(eve, accept=True)
        scores = project.table("customer_scores", eve).toPandas()
        rows = peers_at(orders, pd.Timestamp(cut, tz=orders["time"].dt.tz))
        rows["ours"] = scores.set_index(scores["person_id"].str.removeprefix("user:"))["expected_revenue"]
        assert len(scores) == len(rows) == rows["ours"].count()
        copies, revenue = draws[:, everyone.get_indexer(rows.index)], rows.pop("revenue").to_numpy()
        for name, forecast in rows.items():
            ginis.setdefault(name, []).append(gini(revenue, forecast.to_numpy(), copies))
            ratios.setdefault(name, []).append(copies @ forecast.to_numpy() / (copies @ revenue))
    for name in ginis:
        own, each = (
            np.mean(ginis[name], axis=0),
            [(round(g[0], 3), round(r[0], 2)) for g, r in zip(ginis[name], ratios[name], strict=True)],
        )
        lead, total = np.mean(ginis["ours"], axis=0) - own, np.mean(ratios[name], axis=0)
        print(f"> {name}: Gini {interval(own)}, our lead {interval(lead)}, total {interval(total)}")
        print(">   Gini and total at each cut:", np.array(each).tolist())
