"""The features of one cut in plain Python, written from docs/models.md. It shares no code with the kernel."""

from datetime import date
from itertools import pairwise

CONTEXT = ("device", "os", "browser", "country", "channel")
ORDER = ("micros", "tie_break", "event", "page", "category", "day", "visitor_id", "given_session")
ORDER += (*CONTEXT, "is_purchase", "product", "currency", "price", "amount")
DAY = 86_400_000_000


def _within_the_limit(events, limit):
    kept, counts = [], {}
    for event in sorted(events, key=lambda event: [(event[name] is not None, event[name]) for name in ORDER]):
        group = tuple(event[name] for name in ("visitor_id", "day", "is_purchase", "is_ping"))
        counts[group] = counts.get(group, 0) + 1
        if counts[group] <= limit:
            kept.append(event)
    return kept


def _newest_first(events, name):
    return list(dict.fromkeys(event[name] for event in reversed(events) if event[name] is not None))


def _traits(cut, actions):
    latest = {name: _newest_first(actions, name) for name in CONTEXT}
    self_referred = latest["channel"][:1] == ["internal"]
    latest["channel"] = [channel for channel in latest["channel"] if channel != "internal"]
    return [
        *(f"{name}={values[0]}" for name, values in latest.items() if values),
        *["self_referred=yes"] * self_referred,
        *["logged_in=yes"] * cut["logged_in"],
        *(f"did={name}" for name in _newest_first(actions, "event")[:50]),
        *(f"saw={name}" for name in _newest_first(actions, "page")[:50]),
    ]


def _products(cut, actions, bought, shop):
    def worth(event, name):
        since, rate = (date.min, 1) if event["currency"] is None else shop.rates.get(event["currency"], (date.max, 0))
        return (
            None
            if event["day"] <= (since - date(1970, 1, 1)).days or event[name] is None
            else max(0, event[name]) * rate
        )

    def share(kind, name):
        def orders(wanted):
            counts = [row for row in shop.popularity.to_pylist() if row["name"] == wanted]
            return sum(row["orders"] for row in counts if 1 <= cut["day"] - (row["day"] - date(1970, 1, 1)).days <= 28)

        return 1000 * orders(f"{kind}={name}") / max(1, orders("orders"))

    value, basket = 0, []
    for event in actions:
        if bought and event["micros"] <= bought[-1]["micros"]:
            continue
        amount, kind = worth(event, "amount"), event["event"]
        if kind in ("cart", "remove", "checkout") and event["product"]:
            basket = [name for name in basket if name != event["product"]] + [event["product"]] * (kind != "remove")
        if amount is not None:
            value = {"cart": value + amount, "remove": value - amount, "checkout": amount}.get(kind, value)
    prices = [price for event in actions if (price := worth(event, "price"))]
    return {
        "products": len(_newest_first(actions, "product")),
        "mean_price": sum(prices) / max(1, len(prices)),
        "last_price": prices[-1] if prices else 0,
        "basket_value": max(0, value),
        "basket_products": basket[-10:],
        **{
            f"{kind}_share": max((share(kind, name) for name in _newest_first(actions, kind)[:10]), default=0)
            for kind in ("product", "category")
        },
    }


def _memory(cut, orders, shop):
    known = sorted((row for row in orders if row["micros"] <= cut["micros"]), key=lambda row: row["micros"])
    placed = {row["name"]: row["micros"] for row in reversed(known) if row["is_purchase"]}
    known = [
        row
        for row in known
        if row["is_purchase"] or row["name"] is None or row["micros"] >= placed.get(row["name"], float("inf")) + DAY
    ]
    ages = [(cut["micros"] - row["micros"]) / DAY for row in known if row["is_purchase"]]

    def revenue(days):
        return max(0, sum(row["amount"] or 0 for row in known if cut["micros"] - row["micros"] < days * DAY))

    days, spent = len({row["day"] for row in known if row["is_purchase"]}), revenue(100_000)
    between = (ages[0] - ages[-1]) / (days - 1) if days > 1 else None
    months = 1 + (ages[0] / 28 if ages else 0)
    logged = max(28, cut["day"] - (shop.orders_begin - date(1970, 1, 1)).days + 1) / 28
    return {
        "orders": len(ages),
        "order_days": days,
        "past_revenue": spent,
        "order_value": spent / max(1, days),
        "last_order_value": next((row["amount"] or 0 for row in reversed(known) if row["is_purchase"]), 0),
        "orders_month": sum(age < 28 for age in ages),
        "revenue_month": revenue(28),
        "orders_quarter": sum(age < 91 for age in ages),
        "revenue_quarter": revenue(91),
        "days_since_order": ages[-1] if ages else None,
        "days_since_first_order": ages[0] if ages else None,
        "days_between_orders": between,
        "overdue": None if between is None else ages[-1] / max(1, between),
        "order_rate": days / months,
        "revenue_rate": spent / months,
        "order_rate_logged": days / logged,
        "revenue_rate_logged": spent / logged,
    }


def features_of(cut, events, orders, target, spec, shop, limit=2000):
    """None if the cut has no event in its look-back, unless it is a customer's."""
    own = _within_the_limit(events, limit)
    rows = [row for row in own if row["micros"] <= cut["micros"] and cut["day"] - row["day"] < spec.lookback_days]
    present, bought = [row for row in rows if row["event"] is not None], [row for row in rows if row["is_purchase"]]
    if not present and target != "customer":
        return None
    actions = steps = [event for event in present if not event["is_ping"]] or present[-1:]
    if target == "session":
        session = (cut["visitor_id"], cut["given_session"])
        steps = [event for event in steps if (event["visitor_id"], event["given_session"]) == session]
        steps = [event for event in steps if event["micros"] >= cut["started_micros"]]
    steps = steps[-spec.max_steps :]

    def ages(events, having=None):
        return [(cut["micros"] - event["micros"]) / 1e6 for event in events if having is None or event[having]]

    views, carts = ages(actions, "is_view"), ages(actions, "is_cart")
    gaps = [(later["micros"] - earlier["micros"]) / 1e6 for earlier, later in pairwise(present)]
    pauses = [gap for gap in gaps if gap > 60 * spec.gap_minutes]
    last_visit = present[max((place for place, gap in enumerate(gaps, 1) if gap in pauses), default=0) :]
    return {
        **_products(cut, actions, bought, shop),
        **_memory(cut, orders, shop),
        "active_days_week": len({event["day"] for event in present if cut["micros"] - event["micros"] < 7 * DAY}),
        "seconds_on_site": sum(gaps) - sum(pauses),
        "last_visit_events": sum(any(event is action for action in actions) for event in last_visit),
        "last_visit_seconds": ages(last_visit)[0] - ages(last_visit)[-1] if last_visit else 0,
        "step_events": [step["event"] for step in steps] or [""],
        "step_pages": [step["page"] or "" for step in steps] or [""],
        "step_categories": [step["category"] or "" for step in steps] or [""],
        "step_products": [step["product"] or "" for step in steps] or [""],
        "step_ages": ages(steps) or [86_400 * spec.lookback_days],
        "traits": _traits(cut, actions),
        "events": len(actions),
        "page_views": len(views),
        "carts": len(carts),
        "purchases": len(bought),
        "pages": len(_newest_first(actions, "page")),
        "active_days": len({event["day"] for event in present}),
        "devices": len(_newest_first(actions, "visitor_id")),
        "page_views_week": sum(age < 7 * 86_400 for age in views),
        "carts_week": sum(age < 7 * 86_400 for age in carts),
        "page_views_day": sum(age < 86_400 for age in views),
        "carts_day": sum(age < 86_400 for age in carts),
        "page_views_in_sequence": len(ages(steps, "is_view")),
        "carts_in_sequence": len(ages(steps, "is_cart")),
        "sequence_seconds": ages(steps)[0] - ages(steps)[-1] if steps else None,
        "earlier_visits": len(pauses),
        "seconds_between_visits": pauses[-1] if pauses else None,
        "seconds_since_event": min(ages(present), default=None),
        "seconds_since_first": max(ages(present), default=None),
        "seconds_since_cart": min(carts, default=None),
        "seconds_since_purchase": min(ages(bought), default=None),
    }
