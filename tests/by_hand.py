"""What `monitor` reports, worked out in pandas from the documented tables alone. It shares no code with the product.

python -m tests.by_hand WAREHOUSE FIRST_NIGHT LAST_NIGHT    prints it, for the accuracy of those nights
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score


def _table(warehouse, name, **options):
    rows = pd.read_parquet(warehouse / name, **options)
    return rows.assign(day=pd.to_datetime(rows.day.astype(str)))


def _with_users(logins, day):
    """The user of each device on which exactly one has logged in by the end of a day."""
    users = logins[logins.day <= day].groupby("visitor_id").user_id
    return users.first()[users.nunique() == 1].to_dict()


def _purchases(warehouse, logins):
    """Each purchase under its device and under its user."""
    bought = _table(warehouse, "events", filters=[("event", "=", "purchase")])
    bought["order"] = bought.order_id.fillna(bought.time.astype(str))
    for place, row in bought[bought.user_id.isna()].iterrows():
        own = logins[(logins.visitor_id == row.visitor_id) & (logins.time <= row.time)].user_id.unique()
        bought.loc[place, "user_id"] = own[0] if len(own) == 1 else None
    bought["purchase"] = bought.index
    both = pd.concat([bought.assign(owner=bought.visitor_id), bought.assign(owner="user " + bought.user_id)])
    return both.dropna(subset="owner").rename(columns={"day": "bought_on"})[
        ["owner", "purchase", "bought_on", "order", "value"]
    ]


def _with_owners(people, logins):
    nights = []
    for day, night in people.groupby("day"):
        user_of, devices_of = _with_users(logins, day), {}
        for device, user in user_of.items():
            devices_of.setdefault(user, [f"user {user}"]).append(device)
        nights.append(night.assign(owner=[devices_of.get(user_of.get(one), [one]) for one in night.person_id]))
    return pd.concat(nights, ignore_index=True)


def _with_spending(people, purchases, days, once=False):
    pairs = people.explode("owner").reset_index().merge(purchases, on="owner")
    pairs = pairs[(pairs.bought_on - pairs.day).dt.days.between(1, days)]
    if once:
        pairs = pairs.sort_values(["day", "person_id"]).drop_duplicates("purchase")
    orders = pairs.groupby(["index", "order"]).value.max()
    revenue = orders.groupby("index").sum().reindex(people.index)
    return people.assign(bought=revenue.notna(), revenue=revenue.fillna(0))


def accuracy_by_hand(warehouse, nights):
    logins = _table(warehouse, "logins")
    scores = _table(warehouse, "visitor_scores").drop_duplicates(["day", "person_id"])
    scores = _with_owners(scores[scores.day.isin(pd.to_datetime(nights))], logins)
    scores = _with_spending(scores, _purchases(warehouse, logins), days=7)
    return {
        "scores": len(scores),
        "buyers": scores[scores.bought].person_id.nunique(),
        "auc": roc_auc_score(scores.bought, scores.probability),
        "predicted_over_actual": scores.probability.sum() / scores.bought.sum(),
        "top_tenth": (scores[scores.bought].percentile >= 90).mean(),
    }


def entrants_by_hand(warehouse, segment=None):
    """Each person once, with whether they `bought` and their `revenue` in the 28 days after first entering."""
    logins, members = _table(warehouse, "logins"), _table(warehouse, "segments")
    members = members[(members.day < members.day.max()) & (members.segment == (segment or members.segment))]
    members = _with_owners(members.drop_duplicates(["day", "person_id"]), logins)
    seen, is_first = set(), []
    for owners in members.owner:
        is_first.append(seen.isdisjoint(owners))
        if is_first[-1]:
            seen.update(owners)
    return _with_spending(members[is_first], _purchases(warehouse, logins), days=28, once=True)


if __name__ == "__main__":
    print(accuracy_by_hand(Path(sys.argv[1]), pd.date_range(*sys.argv[2:])))
    print(
        entrants_by_hand(Path(sys.argv[1]))
        .groupby("arm")
        .agg({"person_id": "count", "bought": "sum", "revenue": "sum"})
    )
