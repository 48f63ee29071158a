"""How far the people who come now differ from those that the model was trained on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy.special import expit

from intentcast.monitoring.night import Profile, ServedModel
from intentcast.scoring.ranks import logit_bin

ALL_SCORES, SCORES = "scores of everyone", "scores"
_LOGIT_WIDTH = 0.25
_FEWEST_NIGHTS, _MOST_NIGHTS = 3, 7
_FEWEST_PEOPLE = 100
_BANDS, _FEWEST_IN_A_BAND = 5, 30
_COUNTS = ("page_views_day", "page_views", "carts", "purchases", "pages", "earlier_visits")
_TRAITS = ("device", "country", "channel", "logged_in")

Counts = Mapping[int, float]


def profile(scored: DataFrame, weight: Column | None = None) -> Profile:
    """Count scored `visitor` examples by bin. Inputs go by those active that day, in whom a change shows at once."""

    def trait(name: str) -> Column:
        # Hashed, so that the bins are few and hold no name.
        return F.pmod(F.xxhash64(F.get(F.filter("traits", lambda text: text.startswith(f"{name}=")), 0)), F.lit(32))

    score = logit_bin(F.col("probability"), _LOGIT_WIDTH)
    bins = {SCORES: score} | {name: F.floor(F.log2(F.col(name) + 1)) for name in _COUNTS}
    bins |= {name: trait(name) for name in _TRAITS}
    of_the_active = {name: F.when(F.col("active"), one.cast("int")) for name, one in bins.items()}
    pairs = [part for name, one in (of_the_active | {ALL_SCORES: score}).items() for part in (F.lit(name), one)]
    counted = (
        scored.select(F.explode(F.create_map(*pairs)), (F.lit(1) if weight is None else weight).alias("weight"))
        .dropna()
        .groupBy("key", "value")
        .agg(F.sum("weight"))
    )

    found: Profile = {}
    for name, place, count in sorted(counted.collect()):
        found.setdefault(name, {})[place] = round(count)
    return found


def training_profile(scored: DataFrame) -> Profile:
    """The profile of stored examples, which are a weighted sample, and of which only the active need be given."""
    return {name: counts for name, counts in profile(scored, F.col("weight")).items() if name != ALL_SCORES}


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
