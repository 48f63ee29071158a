"""The features of one cut in plain Python, written from docs/models.md. It shares no code with the kernel."""

from itertools import pairwise

CONTEXT = ("device", "os", "browser", "country", "channel")
ORDER = ("micros", "tie_break", "event", "page", "category", "day", "visitor_id", "given_session")
ORDER += ("is_view", "is_cart", "is_ping", *CONTEXT)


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


def features_of(cut, events, target, spec, limit=2000):
    """None if the cut has no event in its look-back."""
    own = _within_the_limit([event for event in events if event["history"] == cut["history"]], limit)
    rows = [row for row in own if row["micros"] <= cut["micros"] and cut["day"] - row["day"] < spec.lookback_days]
    present, bought = [row for row in rows if row["event"] is not None], [row for row in rows if row["is_purchase"]]
    if not present:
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
    pauses = [(later["micros"] - earlier["micros"]) / 1e6 for earlier, later in pairwise(present)]
    pauses = [pause for pause in pauses if pause > 60 * spec.gap_minutes]
    return {
        "step_events": [step["event"] for step in steps],
        "step_pages": [step["page"] or "" for step in steps],
        "step_categories": [step["category"] or "" for step in steps],
        "step_ages": ages(steps),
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
        "seconds_since_event": ages(present)[-1],
        "seconds_since_first": ages(present)[0],
        "seconds_since_cart": min(carts, default=None),
        "seconds_since_purchase": min(ages(bought), default=None),
    }
