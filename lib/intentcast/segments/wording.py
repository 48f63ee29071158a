"""A segment's conditions in plain words."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from intentcast.config.conditions import Activity, Values
from intentcast.config.measures import Bound
from intentcast.config.segments import Segment
from intentcast.scoring.phrases import outcome
from intentcast.segments.conditions import condition_keys

_AMONG = {
    "visitors": "has visited in the look-back",
    "buyers": "is a buyer",
    "everyone": "has visited in the look-back or is a buyer",
}
_MEASURES = {
    "probability": "chance of {doing}",
    "expected_revenue": "expected revenue",
    "churn_probability": "chance of staying away",
    "customer_probability": "chance of {doing} again",
    "customer_expected_revenue": "expected revenue as a customer",
    "past_revenue": "past revenue",
    "orders": "number of orders",
    "days_since_order": "time since the last order",
    "basket_value": "basket value",
}


def described(segment: Segment) -> str:
    """Return the segment's conditions and its ranking as one phrase, for the morning report."""
    words, bounds = condition_words(segment), segment.bounds
    for key, bound in bounds.items():
        if bound.measure.endswith("percentile"):
            # A minimum and a maximum make one band, and a band of everyone says nothing.
            low, high = (getattr(segment, f"{side}_{bound.measure}") for side in ("min", "max"))
            words[key] = _band(segment, bound.measure, low or 0, 100 if high is None else high)
    if segment.among != "buyers":
        del words["among"]
    if segment.rank_by and (segment.max_size or "rank_by" in words):
        words["rank_by"] = _ranked(segment)
    return ", ".join(dict.fromkeys(filter(None, words.values()))) or "everyone who was scored"


def condition_words(segment: Segment) -> dict[str, str]:
    """Return the words for each of the segment's `condition_keys`, in their order."""
    did, _, doing = _verbs(segment)
    words = {key: _bound(segment, bound) for key, bound in segment.bounds.items()}
    words |= {key: _activity(entry, wanted, did) for key, (entry, wanted) in segment.activities.items()}
    words |= {
        "among": _AMONG[segment.among],
        "rank_by": f"can be ranked by {_name(segment, segment.ranking)}",
        "min_intent_percentile": f"came close to {doing} {_last(segment.intent_days)} and has not {did} since",
        "seen_within_days": f"visited {_last(segment.seen_within_days)}",
        "not_seen_for_days": f"has not visited {_last(segment.not_seen_for_days)}",
        "bought_within_days": f"{did} {_last(segment.bought_within_days)}",
        "not_bought_for_days": f"has not {did} {_last(segment.not_bought_for_days)}",
        "pages": f"saw {_either(segment.pages)}",
        "categories": f"looked at {_either(segment.categories)}",
        "events": f"did {_either(segment.events)}",
        "countries": f"is in {_either(segment.countries)}",
        "devices": f"is on {_either(segment.devices)}",
        "attributes": ", ".join(f"{name} is {_values(values)}" for name, values in segment.attributes.items()),
    }
    if segment.ids:
        words["ids"] = f"is listed in {segment.ids.table or PurePosixPath(segment.ids.path).name}"
    return {key: words[key] for key in condition_keys(segment)}


def _verbs(segment: Segment) -> tuple[str, str, str]:
    """Return the outcome in three forms, such as "bought", "buy" and "buying"."""
    did = outcome(segment.outcome)
    return (did, "buy", "buying") if did == "bought" else (did, did.replace("ed", "", 1), did.replace("ed", "ing", 1))


def _name(segment: Segment, measure: str) -> str:
    return _MEASURES[measure].format(doing=_verbs(segment)[2])


def _ranked(segment: Segment) -> str:
    end, name = "bottom" if segment.keeps_lowest else "top", _name(segment, segment.ranking)
    return f"among the {end} {segment.max_size:,} by {name}" if segment.max_size else f"ranked by {name}"


def _bound(segment: Segment, bound: Bound) -> str:
    if bound.measure.endswith("percentile"):
        low, high = (bound.limit, 100.0) if bound.is_min else (0.0, bound.limit)
        everyone = "has a score" if bound.measure != "past_revenue_percentile" else "has a past revenue"
        return _band(segment, bound.measure, low, high) or everyone
    limit = f"{100 * bound.limit:g}%" if bound.measure.endswith("probability") else _number(bound.limit)
    side = "at least" if bound.is_min else "at most"
    if bound.measure == "orders":
        return f"has placed {side} {limit} order{'' if bound.limit == 1 else 's'}"
    return f"{_name(segment, bound.measure)} is {side} {limit}"


def _band(segment: Segment, measure: str, low: float, high: float) -> str:
    """Return the words for a band of percentiles, which are empty if it holds everyone."""
    do, whom = _verbs(segment)[1], "visitors" if measure == "percentile" else "customers"
    by_revenue = measure == "past_revenue_percentile"
    if low and high < 100:
        return f"{'has spent more' if by_revenue else f'likelier to {do}'} than {low:g}% to {high:g}% of {whom}"
    if not (low or high < 100):
        return ""
    share, most = f"{high - low:g}%" + (" of customers" if whom == "customers" else ""), "most" if low else "least"
    return f"among the {share} who have spent {most}" if by_revenue else f"among the {share} {most} likely to {do}"


def _activity(entry: Activity, wanted: bool, bought: str) -> str:
    items, categories, pages = _either(entry.items), _either(entry.categories), _either(entry.pages)
    product = " in ".join(filter(None, [items, categories]))
    if entry.is_purchase:
        did = has = f"{bought} {product if items else categories and f'from {categories}'}"
    elif entry.action == "cart":
        did = has = f"added {product if items else categories and f'from {categories}'} to the cart"
    elif entry.events:
        did, has = (f"{verb} {_either(entry.events)} {product and f'with {product}'}" for verb in ("did", "done"))
    elif product:
        did = has = f"looked at {product}"
    else:
        did, has, pages = f"saw {pages}", f"seen {pages}", ""
    is_ever = entry.is_purchase and not entry.within_days and entry.min_times == 1
    parts = [
        did if wanted else f"has {'never' if is_ever else 'not'} {has}",
        pages and f"on {pages}",
        f"{entry.min_times:,} times or more" if entry.min_times > 1 else "",
        _last(entry.within_days) if entry.within_days else "",
    ]
    return " ".join(" ".join(parts).split())


def _last(days: int | None) -> str:
    return "yesterday" if days == 1 else f"in the last {days} days"


def _either(names: Iterable[str]) -> str:
    return " or ".join(names)


def _number(value: float) -> str:
    return f"{value:,.12g}"


def _values(values: Values) -> str:
    limits = [
        f"{words} {limit:g}"
        for words, limit in (("at least", values.min), ("at most", values.max))
        if limit is not None
    ]
    return " and ".join(filter(None, [_either(values.one_of), *limits]))
