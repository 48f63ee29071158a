"""How far the people who come now differ from those who came when the model began to serve."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy.special import expit

from intentcast.monitoring.night import Profile
from intentcast.scoring.ranks import logit_bin

ALL_SCORES, SCORES = "scores of everyone", "scores"
_LOGIT_WIDTH = 0.25
_MOST_NIGHTS = 7
_FEWEST_PEOPLE = 100
_COUNTS = ("page_views_day", "page_views", "carts", "purchases", "pages", "earlier_visits")
_TRAITS = ("device", "country", "channel", "logged_in")


def profile(scored: DataFrame) -> Profile:
    """Of one night's scored `visitor` examples. Inputs go by those active that day, in whom a change shows at once."""

    def trait(name: str) -> Column:
        # Hashed, so that the bins are few and hold no name.
        return F.pmod(F.xxhash64(F.get(F.filter("traits", lambda text: text.startswith(f"{name}=")), 0)), F.lit(32))

    score = logit_bin(F.col("probability"), _LOGIT_WIDTH)
    bins = {SCORES: score} | {name: F.floor(F.log2(F.col(name) + 1)) for name in _COUNTS}
    bins |= {name: trait(name) for name in _TRAITS}
    of_the_active = {name: F.when(F.col("active"), one.cast("int")) for name, one in bins.items()}
    pairs = [part for name, one in (of_the_active | {ALL_SCORES: score}).items() for part in (F.lit(name), one)]
    counted = scored.select(F.explode(F.create_map(*pairs))).dropna().groupBy("key", "value").count()

    found: Profile = {}
    for name, place, count in sorted(counted.collect()):
        found.setdefault(name, {})[place] = count
    return found


def drift(nights: Sequence[Profile]) -> dict[str, float]:
    """The population stability index between a version's first nights and its latest. Empty for too few people."""
    nights = [night for night in nights if SCORES in night]
    if not (each := min(_MOST_NIGHTS, len(nights) // 2)):
        return {}

    def pooled(some: Sequence[Profile], name: str) -> Counter[int]:
        return sum((Counter(night.get(name, {})) for night in some), Counter())

    # Everyone's scores sink by themselves while a young site's look-back fills with people who never came back.
    names = [name for name in nights[0] if name != ALL_SCORES]
    pairs = {name: (pooled(nights[:each], name), pooled(nights[-each:], name)) for name in names}
    enough = {name: pair for name, pair in pairs.items() if min(map(Counter.total, pair)) >= _FEWEST_PEOPLE}
    return {name: _stability_index(then, now) for name, (then, now) in enough.items()}


def _stability_index(then: Counter[int], now: Counter[int]) -> float:
    bins = sorted({*then, *now})
    before, after = (np.array([counts[place] + 0.5 for place in bins]) for counts in (then, now))
    before, after = before / before.sum(), after / after.sum()
    # This much arises between any two samples of one population, and would keep a small site's alarm ringing.
    by_chance = (len(bins) - 1) * (1 / then.total() + 1 / now.total())
    return max(0.0, float((after - before) @ np.log(after / before)) - by_chance)


def forecast_gains(night: Profile) -> tuple[np.ndarray, np.ndarray]:
    """Going down the scores, the share of people so far, and the share of the buyers that the model expects in them."""
    bins, people = np.array(sorted(night[ALL_SCORES].items(), reverse=True)).T
    everyone, buyers = (
        np.append(0, np.cumsum(part) / part.sum()) for part in (people, people * expit(bins * _LOGIT_WIDTH))
    )
    return everyone, buyers
