"""How far the people who come now differ from those that the model was trained on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy.special import expit

from intentcast.monitoring.night import Profile, ServedModel
from intentcast.schemas import Target
from intentcast.scoring.ranks import logit_bin
from intentcast.spark import union

ALL_SCORES, SCORES = "scores of everyone", "scores"
_LOGIT_WIDTH = 0.25
_FEWEST_NIGHTS, _MOST_NIGHTS = 3, 7
_FEWEST_PEOPLE = 100
_BANDS, _FEWEST_IN_A_BAND = 5, 30
_COUNTS = {
    Target.VISITOR: ("page_views_day", "page_views", "carts", "purchases", "pages", "earlier_visits"),
    Target.CHURN: ("page_views", "earlier_visits"),
    Target.CUSTOMER: ("orders", "past_revenue"),
}
_TRAITS = ("device", "country", "channel", "logged_in")

Counts = Mapping[int, float]


def profiles(scored: Mapping[Target, DataFrame], weight: Column | None = None) -> dict[Target, Profile]:
    """Count each target's scored examples by bin, in one job. Their `probability` is the model's own.

    Of visitors, only those active that day are counted, since a change shows in them at once.
    """
    found: dict[Target, Profile] = {target: {} for target in scored}
    if not scored:
        return found
    weight = F.lit(1) if weight is None else weight
    binned = [
        rows.select(F.lit(target.value).alias("target"), F.explode(_bins(target)), weight.alias("weight"))
        for target, rows in scored.items()
    ]
    counted = union(binned).dropna().groupBy("target", "key", "value").agg(F.sum("weight"))
    for target, name, place, count in sorted(counted.collect()):
        if round(count):
            found[Target(target)].setdefault(name, {})[place] = round(count)
    return found


def _bins(target: Target) -> Column:
    """Return a map from the name of each profiled input, and of the scores, to an example's bin."""

    def trait(name: str) -> Column:
        # Hashed, so that the bins are few and hold no name.
        return F.pmod(F.xxhash64(F.get(F.filter("traits", lambda text: text.startswith(f"{name}=")), 0)), F.lit(32))

    score = logit_bin(F.col("probability"), _LOGIT_WIDTH)
    bins = {SCORES: score} | {name: F.floor(F.log2(F.col(name) + 1)).cast("int") for name in _COUNTS.get(target, ())}
    if target is Target.VISITOR:
        bins |= {name: trait(name).cast("int") for name in _TRAITS}
    if target in (Target.VISITOR, Target.CHURN):
        bins = {name: F.when(F.col("active"), one) for name, one in bins.items()}
    if target.has_revenue:
        bins[ALL_SCORES] = score
    return F.create_map(*(part for name, one in bins.items() for part in (F.lit(name), one)))


def training_profile(scored: DataFrame, target: Target, days: int) -> Profile:
    """Return the profile of the stored examples of this many days, which are a weighted sample."""
    # Each day has much the same customers, so their profile is that of an average day.
    weight = F.col("weight") / (days if target is Target.CUSTOMER else 1)
    return {name: counts for name, counts in profiles({target: scored}, weight)[target].items() if name != ALL_SCORES}


def drift(nights: Mapping[date, ServedModel]) -> dict[str, float]:
    """The population stability index of the scores and of each input, over the latest nights.

    Each night is compared with the training data of the version that scored it, so retraining does not blind the
    check. The result is empty for too few nights or people.
    """
    in_order = [nights[night] for night in sorted(nights) if SCORES in nights[night].profile]
    compared = [
        (reference, one.profile) for one in in_order[-_MOST_NIGHTS:] if (reference := _reference(one, in_order))
    ]
    if len(compared) < _FEWEST_NIGHTS:
        return {}
    if in_order[-1].target is Target.CUSTOMER:
        # Each night has much the same customers, and pooling the nights would pass them off as a larger sample.
        compared = compared[-1:]

    found = {}
    for name in compared[-1][0].keys() - {ALL_SCORES}:
        pairs = [(then[name], now[name]) for then, now in compared if name in then and name in now]
        if not pairs:
            continue
        then, now = _mixture(pairs), _pooled([now for _, now in pairs])
        if min(sum(then.values()), sum(now.values())) >= _FEWEST_PEOPLE:
            bins = np.array(sorted({*then, *now}, reverse=True))
            before, after = (np.array([counts.get(place, 0) for place in bins]) for counts in (then, now))
            found[name] = _score_index(bins, before, after) if name == SCORES else _stability_index(before, after)
    return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))


def _reference(night: ServedModel, nights: Sequence[ServedModel]) -> Mapping[str, Counts]:
    """A version without a training profile has its own first nights instead, and these have nothing."""
    if night.training_profile:
        return night.training_profile
    own = [one for one in nights if one.version == night.version]
    first = own[: min(_MOST_NIGHTS, (len(own) + 1) // 2)]
    if any(one is night for one in first):
        return {}
    return {name: _pooled([one.profile.get(name, {}) for one in first]) for name in first[0].profile}


def _pooled(parts: Sequence[Counts]) -> Counts:
    return sum(map(Counter, parts), Counter())


def _mixture(pairs: Sequence[tuple[Counts, Counts]]) -> Counts:
    """The nights' references, each weighing as much as its night does. They overlap, so the smallest sets the size."""
    sizes = [(sum(then.values()), sum(now.values())) for then, now in pairs]
    scale = min(then for then, _ in sizes) / sum(now for _, now in sizes)
    return _pooled(
        [
            {place: count * scale * night / reference for place, count in then.items()}
            for (then, _), (reference, night) in zip(pairs, sizes, strict=True)
        ]
    )


def _score_index(bins: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """The index of where the expected buyers lie, over bands of scores that each hold about as many of them.

    Most people have next to no chance of buying. Counted by heads, a shuffle among them would swamp the index, and
    the loss of everyone at the top would not move it. `bins` go down from the highest score.
    """
    people = (before / before.sum() + after / after.sum()) / 2
    buyers = people * expit(bins * _LOGIT_WIDTH)
    buyers_above = (np.cumsum(buyers) - buyers) / buyers.sum()
    people_above = (np.cumsum(people) - people) * min(before.sum(), after.sum())
    places = np.minimum(buyers_above * _BANDS, people_above / _FEWEST_IN_A_BAND).astype(int).clip(max=_BANDS - 1)
    _, band = np.unique(places, return_inverse=True)
    rates = np.bincount(band, buyers) / np.bincount(band, people)
    return _stability_index(np.bincount(band, before), np.bincount(band, after), rates)


def _stability_index(before: np.ndarray, after: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """From the people in each bin, each of whom counts for that bin's weight."""
    counts = [before + 0.5, after + 0.5]
    then, now = (one * weights / (one * weights).sum() for one in counts)
    # This much arises between any two samples of one population, and would keep a small site's alarm ringing.
    by_chance = sum((shares * (1 - shares) / one).sum() for shares, one in zip((then, now), counts, strict=True))
    return max(0.0, float((now - then) @ np.log(now / then) - by_chance))


def forecast_gains(night: Profile) -> tuple[np.ndarray, np.ndarray]:
    """Going down the scores, the share of people so far, and the share of the buyers that the model expects in them."""
    bins, people = np.array(sorted(night[ALL_SCORES].items(), reverse=True)).T
    everyone, buyers = (
        np.append(0, np.cumsum(part) / part.sum()) for part in (people, people * expit(bins * _LOGIT_WIDTH))
    )
    return everyone, buyers
