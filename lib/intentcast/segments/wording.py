"""A segment's conditions in plain words."""

from collections.abc import Iterable, Iterator

from intentcast.config.segments import Segment, Values
from intentcast.scoring.phrases import outcome


def described(segment: Segment) -> str:
    """Return the segment's conditions as one phrase, for the morning report."""
    return ", ".join(_conditions(segment)) or "everyone who was scored"


def _last(days: int) -> str:
    return "yesterday" if days == 1 else f"in the last {days} days"


def _either(names: Iterable[str]) -> str:
    return " or ".join(names)


def _values(values: Values) -> str:
    limits = [
        f"{words} {limit:g}"
        for words, limit in (("at least", values.min), ("at most", values.max))
        if limit is not None
    ]
    return " and ".join(filter(None, [_either(values.one_of), *limits]))


def _conditions(segment: Segment) -> Iterator[str]:
    did = outcome(segment.outcome)
    do, doing = ("buy", "buying") if did == "bought" else (did.replace("ed", "", 1), did.replace("ed", "ing", 1))
    low, high = segment.min_percentile or 0, 100 if segment.max_percentile is None else segment.max_percentile
    if low and high < 100:
        yield f"likelier to {do} than {low:g}% to {high:g}% of visitors"
    elif low or high < 100:
        yield f"among the {high - low:g}% {'most' if low else 'least'} likely to {do}"
    if segment.by_intent:
        yield f"came close to {doing} {_last(segment.intent_days)} and has not {did} since"
    for words, days in (
        ("visited", segment.seen_within_days),
        ("has not visited", segment.not_seen_for_days),
        (did, segment.bought_within_days),
        (f"has not {did}", segment.not_bought_for_days),
    ):
        if days:
            yield f"{words} {_last(days)}"
    for words, names in (("saw", segment.pages), ("looked at", segment.categories), ("did", segment.events)):
        if names:
            yield f"{words} {_either(names)}"
    yield from (f"{name} is {_values(values)}" for name, values in segment.attributes.items())
