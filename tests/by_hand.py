"""What `monitor` reports, worked out in pandas from the rules in the manual. It shares no code with the product.

It starts from `events`, so it checks `purchases` too. It is written for GA4 logs in UTC and one currency, with no
orders file and no refunds.

python -m tests.by_hand WAREHOUSE FIRST_NIGHT LAST_NIGHT    gives those nights' accuracy, and the arms since the first
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

MOMENT, RECEIPT_DELAY, VISIT = pd.Timedelta(seconds=10), pd.Timedelta(minutes=1), pd.Timedelta(minutes=30)


def _table(warehouse, name, **options):
    rows = pd.read_parquet(warehouse / name, **options)
    return rows.assign(day=pd.to_datetime(rows.day.astype(str)))


def _copies(rows):
    """A device's rows of one order at one moment are one copy, in which different lines add up."""
    copies, latest = [], {}
    for row in rows.astype(object).where(rows.notna(), None).sort_values(["time", "item", "value"]).itertuples():
        key, line = (row.visitor_id, row.order_id), (row.item, row.value)
        copy, before, last_line = latest.get(key, (None, None, None))
        longest = VISIT if row.order_id is None and line == last_line else MOMENT
        if copy is None or row.time - before > longest:
            copies.append(copy := row._asdict() | {"lines": set()})
        copy["lines"].add(line)
        latest[key] = (copy, row.time, line)
    for copy in copies:
        values = [value for _, value in copy["lines"] if value is not None]
        copy["value"] = round(sum(values), 6) if values else None
    return copies


def purchases_by_hand(warehouse):
    """Each order at its first copy. An id names the same order if the buyer or the value is the same."""
    firsts, earlier = [], {}
    for copy in _copies(_table(warehouse, "events", filters=[("event", "=", "purchase")])):
        marks = [(copy["order_id"], name, copy[name]) for name in ("visitor_id", "user_id") if copy[name]]
        marks = [*marks, (copy["order_id"], "value", copy["value"])] if copy["order_id"] else []
        first = next((earlier[mark] for mark in marks if mark in earlier), copy)
        if first is copy:
            firsts.append(copy)
        elif first["value"] is None:
            first["value"] = copy["value"]
        earlier |= {mark: first for mark in marks if mark not in earlier}
    return pd.DataFrame(firsts)[["order_id", "visitor_id", "user_id", "time", "day", "value"]]


def _users_of_devices(logins):
    """The user of each device on which exactly one has logged in."""
    users = logins.groupby("visitor_id").user_id
    return users.first()[users.nunique() == 1]


def _owned_purchases(warehouse, logins):
    """Each purchase under its device, its buyer, and every device that was linked to the buyer by its time."""
    purchases, owners = purchases_by_hand(warehouse), []
    for purchase in purchases.itertuples():
        user_of = _users_of_devices(logins[logins.time <= purchase.time])
        buyer = purchase.user_id or user_of.get(purchase.visitor_id)
        owners.append(
            list({purchase.visitor_id, *([f"user {buyer}", *user_of.index[user_of == buyer]] if buyer else [])})
        )
    owned = purchases.assign(owner=owners, purchase=purchases.index).explode("owner")
    return owned.rename(columns={"day": "bought_on"})[["owner", "purchase", "bought_on", "time", "value"]]


def _with_owners(people, logins):
    nights = []
    for day, night in people.groupby("day"):
        user_of, devices_of = _users_of_devices(logins[logins.day <= day]).to_dict(), {}
        for device, user in user_of.items():
            devices_of.setdefault(user, [f"user {user}"]).append(device)
        nights.append(night.assign(owner=[devices_of.get(user_of.get(one), [one]) for one in night.person_id]))
    return pd.concat(nights, ignore_index=True)


def _with_spending(people, purchases, days, once=False):
    """With `once`, a purchase that two of these people own goes to the one who entered first."""
    pairs = people.explode("owner").reset_index().merge(purchases, on="owner")
    pairs = pairs[(pairs.bought_on - pairs.day).dt.days.between(1, days)].sort_values(["day", "person_id"])
    pairs = pairs.drop_duplicates(["purchase"] if once else ["index", "purchase"])
    spent = pairs.groupby("index").agg({"value": "sum", "time": "min"}).reindex(people.index)
    return people.assign(bought=spent.time.notna(), bought_at=spent.time, revenue=spent.value.fillna(0))


def accuracy_by_hand(warehouse, nights):
    logins = _table(warehouse, "logins")
    scores = _table(warehouse, "visitor_scores").drop_duplicates(["day", "person_id"])
    scores = _with_owners(scores[scores.day.isin(pd.to_datetime(nights))], logins)
    scores = _with_spending(scores, _owned_purchases(warehouse, logins), days=7)
    # Someone who buys in the first minute of the next day may have been scored on their receipt.
    scores = scores[~(scores.bought_at.dt.tz_localize(None) < scores.day + pd.Timedelta(days=1) + RECEIPT_DELAY)]
    return {
        "scores": len(scores),
        "buyers": scores[scores.bought].person_id.nunique(),
        "auc": roc_auc_score(scores.bought, scores.probability),
        "predicted_over_actual": scores.probability.sum() / scores.bought.sum(),
        "top_tenth": (scores[scores.bought].percentile >= 90).mean(),
    }


def entrants_by_hand(warehouse, segment=None, since=pd.Timestamp.min):
    """Each person once, with whether they `bought` and their `revenue` in the 28 days after first entering."""
    logins, members = _table(warehouse, "logins"), _table(warehouse, "segments")
    counts = members.day.between(since, members.day.max(), inclusive="left")
    members = members[counts & (members.segment == (segment or members.segment))]
    members = _with_owners(members.drop_duplicates(["day", "person_id"]), logins)
    seen, is_first = set(), []
    for owners in members.owner:
        is_first.append(seen.isdisjoint(owners))
        if is_first[-1]:
            seen.update(owners)
    return _with_spending(members[is_first], _owned_purchases(warehouse, logins), days=28, once=True)


if __name__ == "__main__":
    print(accuracy_by_hand(Path(sys.argv[1]), pd.date_range(*sys.argv[2:])))
    print(
        entrants_by_hand(Path(sys.argv[1]), since=sys.argv[2])
        .groupby("arm")
        .agg({"person_id": "count", "bought": "sum", "revenue": "sum"})
    )
