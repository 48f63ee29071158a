"""The facts about an example that can be given as reasons, each with a counterfactual example that lacks it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from intentcast.config.feature_spec import FeatureSpec
from intentcast.models.inputs.raw import Words, column, parent_indices
from intentcast.models.inputs.sequences import Steps
from intentcast.schemas import Target
from intentcast.scoring import edits, phrases
from intentcast.scoring.edits import DAY, with_columns
from intentcast.sources.event_types import ORDER

# Only this many of an example's latest events, pages and categories are tried as reasons.
_EVENTS, _PAGES, _CATEGORIES = 8, 5, 2
_CAPPED_DWELL_SECONDS = 5


@dataclass(frozen=True)
class ReasonContext:
    """The context that reasons are worded in."""

    spec: FeatureSpec
    target: Target
    outcome: str
    morning: date
    """The day on which the reasons are read, which "yesterday" is counted from."""


@dataclass(frozen=True)
class Facts:
    """A batch of facts of one type. `without` has the counterfactual example of each."""

    rows: np.ndarray
    """The row of the example that each fact is about."""
    kinds: np.ndarray | str
    """The general wording, such as "added to the cart", by which people can be counted."""
    texts: np.ndarray
    """The full wording, such as "added to the cart yesterday"."""
    without: pa.Table


def facts_of(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Yield all facts about `examples` that could be reasons, one type at a time."""
    for find in (_events, _carts, _outcomes, _pages, _categories, _page_views, _minutes, _visits, _recency, _context):
        yield from find(examples, context)
    yield from _attributes(examples)


def _each(name: Callable[..., str], values: np.ndarray) -> np.ndarray:
    """Return `name(value)` for each value, calling it once for each distinct one."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return np.array([name(value) for value in distinct], object)[codes]


def _when(examples: pa.Table, age: np.ndarray, context: ReasonContext) -> np.ndarray:
    morning = (context.morning - date(1970, 1, 1)).days
    # The clock has whole seconds, and a visitor's cut is the day's last microsecond.
    micros = column(examples, "clock") * 1e6 + 999_999 - np.round(age * 1e6)
    return _each(phrases.days_ago, morning - micros // (DAY * 1e6))


def _newest(examples: pa.Table, steps: np.ndarray) -> np.ndarray:
    """Return each example's age of the latest step in the mask `steps`, or NaN if it has none."""
    age = np.full(len(examples), np.nan)
    np.fmin.at(age, parent_indices(examples, "step_ages")[steps], edits.ages(examples)[steps])
    return age


def _traits(examples: pa.Table, label: str, most: int, skipped: tuple[str, ...] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and values of each example's `most` newest traits with this label."""
    words, example_index = Words.of(examples, "traits"), parent_indices(examples, "traits")
    values = np.array([word.partition("=")[2] for word in words.distinct], object)
    has = words.mapped(lambda word: word.startswith(f"{label}=") and word.partition("=")[2] not in skipped, bool)
    rows, codes = example_index[has], words.codes[has]
    early = np.arange(len(rows)) - np.searchsorted(rows, rows) < most
    return rows[early], values[codes[early]]


def _without_events(examples: pa.Table, names: tuple[str, ...], context: ReasonContext) -> pa.Table:
    kept = ~edits.among(examples, "traits", tuple(f"did={name}" for name in names))
    examples = edits.with_items(examples, "traits", edits.items(examples, "traits"), kept)
    return edits.without_steps(examples, edits.among(examples, "step_events", names), context.spec.mapping)


def _events(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    mapping = context.spec.mapping
    outcomes = () if mapping.outcome_categories else (*mapping.outcome_events, *[ORDER] * mapping.with_orders)
    rows, names = _traits(
        examples, "did", _EVENTS, (*mapping.views, *mapping.carts, *outcomes, *phrases.AUTOMATIC_EVENTS)
    )
    if len(rows):
        some, kinds = examples.take(rows), _each(phrases.event, names)
        steps = edits.matching(some, "step_events", names)
        without = edits.without_steps(edits.without_trait(some, "did=" + names), steps, mapping)
        yield Facts(rows, kinds, kinds + _when(some, _newest(some, steps), context), without)


def _carts(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    if len(rows := np.flatnonzero(column(examples, "carts") > 0)):
        some, carts = examples.take(rows), context.spec.mapping.carts
        without = with_columns(
            _without_events(some, carts, context), carts=0, carts_week=0, carts_day=0, seconds_since_cart=np.nan
        )
        kind = phrases.cart(carts)
        yield Facts(rows, kind, kind + _when(some, column(some, "seconds_since_cart"), context), without)


def _outcomes(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    if len(rows := np.flatnonzero(column(examples, "purchases") > 0)):
        some, did = examples.take(rows), phrases.outcome(context.outcome)
        without = _without_events(some, (*context.spec.mapping.outcome_events, ORDER), context)
        texts = did + _when(some, column(some, "seconds_since_purchase"), context)
        yield Facts(rows, f"{did} before", texts, with_columns(without, purchases=0, seconds_since_purchase=np.nan))


def _pages(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    rows, names = _traits(examples, "saw", _PAGES)
    if len(rows):
        some, kinds = examples.take(rows), _each(phrases.page, names)
        age = _newest(some, edits.matching(some, "step_pages", names))
        without = edits.unrecognised(edits.unrecognised(some, "step_pages", names), "traits", names, "saw=")
        yield Facts(rows, kinds, kinds + _when(some, age, context), without)


def _categories(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    words = Words.of(examples, "step_categories")
    seen = pd.DataFrame({"row": parent_indices(examples, "step_categories"), "code": words.codes})
    latest = seen[words.mapped(bool, bool)].drop_duplicates(keep="last").groupby("row").tail(_CATEGORIES)
    if len(rows := latest.row.to_numpy()):
        some, names = examples.take(rows), np.array(words.distinct, object)[latest.code]
        age, kinds = _newest(some, edits.matching(some, "step_categories", names)), "looked at " + names
        yield Facts(rows, kinds, kinds + _when(some, age, context), edits.unrecognised(some, "step_categories", names))


def _page_views(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: keep only the latest page view."""
    if len(rows := np.flatnonzero(column(examples, "page_views") >= 3)):
        some, mapping = examples.take(rows), context.spec.mapping
        views = edits.among(some, "step_events", mapping.views)
        earlier = views & (edits.ages(some) > _newest(some, views)[parent_indices(some, "step_ages")])
        counts = ("page_views", "page_views_week", "page_views_day", "pages")
        without = with_columns(
            edits.without_steps(some, earlier, mapping), **{name: column(some, name).clip(0, 1) for name in counts}
        )
        texts = _each("viewed {:,.0f} pages".format, column(some, "page_views"))
        yield Facts(rows, "viewed several pages", texts, without)


def _minutes(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: cap each dwell time at 5 seconds."""
    longest = context.spec.gap.total_seconds()
    steps = Steps.of(examples)
    minutes = np.bincount(steps.example_index, steps.gaps * (steps.gaps <= longest)) // 60
    if len(rows := np.flatnonzero(minutes >= 2)):
        some = examples.take(rows)
        steps = Steps.of(some)
        saved = np.cumsum((steps.gaps <= longest) * (steps.gaps - _CAPPED_DWELL_SECONDS).clip(0))
        later = saved[np.arange(len(saved)) + steps.steps_back] - saved
        shorter = {
            name: column(some, name) - later[steps.starts] for name in ("sequence_seconds", "seconds_since_first")
        }
        without = with_columns(edits.with_items(some, "step_ages", pa.array(steps.ages - later)), **shorter)
        yield Facts(
            rows, "took their time", _each("spent over {:,.0f} minutes on the site".format, minutes[rows]), without
        )


def _visits(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    if len(rows := np.flatnonzero(column(examples, "earlier_visits") > 0)):
        some = examples.take(rows)
        first = np.minimum(column(some, "seconds_since_first"), column(some, "seconds_since_event") + 600)
        without = with_columns(
            some, earlier_visits=0, active_days=1, devices=1, seconds_between_visits=np.nan, seconds_since_first=first
        )
        yield Facts(
            rows, "came back", _each("visited {:,.0f} times".format, column(some, "earlier_visits") + 1), without
        )


def _recency(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: move every event back by half of the look-back."""
    shift = context.spec.lookback_days * DAY / 2
    ordered_offline = _newest(examples, edits.among(examples, "step_events", (ORDER,))) <= column(
        examples, "seconds_since_event"
    )
    rows = np.flatnonzero((column(examples, "seconds_since_event") < shift) & ~ordered_offline)
    if context.target is Target.VISITOR and len(rows):
        some = examples.take(rows)
        older = {name: column(some, name) + shift for name in some.column_names if name.startswith("seconds_since")}
        spans = {"day": DAY, "week": 7 * DAY}
        none = {f"{kind}_{span}": 0.0 for kind in ("page_views", "carts") for span in spans if spans[span] <= shift}
        without = with_columns(edits.with_items(some, "step_ages", pa.array(edits.ages(some) + shift)), **older, **none)
        texts = "visited" + _when(some, column(some, "seconds_since_event"), context)
        yield Facts(rows, "visited recently", texts, without)


def _context(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    for label, phrase in phrases.CONTEXT.items():
        rows, values = _traits(examples, label, 1, phrases.NOT_KNOWN)
        if len(rows):
            texts = _each(phrase, values)
            yield Facts(rows, texts, texts, edits.without_trait(examples.take(rows), f"{label}=" + values))


def _attributes(examples: pa.Table) -> Iterator[Facts]:
    if len(rows := parent_indices(examples, "attributes")):
        whole = np.asarray(edits.items(examples, "attributes"))
        names, values = (_each(lambda text, part=part: text.partition("=")[part], whole) for part in (0, 2))
        without = edits.unrecognised(examples.take(rows), "attributes", values, names + "=")
        yield Facts(rows, "their " + names, names + " is " + values, without)
