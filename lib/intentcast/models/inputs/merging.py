"""Merges old steps and keeps recent ones, after Piao, Lee and Sakai."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from intentcast.models.inputs.sequences import Steps


def group_sizes(scheme: str) -> Iterator[int]:
    """Yield the number of steps in each group of a merging scheme, starting from the newest group."""
    if scheme == "natural":
        yield from count(1)
    if scheme == "exponent":
        yield from (2**power for power in count())
    size, following = 1, 1
    while True:
        yield size
        size, following = following, size + following


def merge(steps: Steps, scheme: str) -> Steps:
    """Return the steps with each group merged into one, at its mean time. The remainder forms the oldest group.

    A merged step has the group's most frequent page or item, with ties going to the newest. Its event and category
    are those of that page's newest step.
    """
    ends, sizes = [0], group_sizes(scheme)
    while ends[-1] < steps.lengths.max():
        ends.append(ends[-1] + next(sizes))
    rank = np.searchsorted(ends, steps.steps_back, side="right")
    is_first = (np.diff(rank, prepend=0) != 0) | (np.diff(steps.example_index, prepend=-1) != 0)
    groups = np.cumsum(is_first) - 1

    pairs = groups * len(steps.pages.distinct) + steps.pages.codes
    _, pair, repeats = np.unique(pairs, return_inverse=True, return_counts=True)
    merit = repeats[pair] * len(groups) + np.arange(len(groups))
    chosen = np.maximum.reduceat(merit, np.flatnonzero(is_first)) % len(groups)
    return replace(steps.take(chosen), ages=np.bincount(groups, steps.ages) / np.bincount(groups))
