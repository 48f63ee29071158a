"""Looks for a page, event, attribute or number that gives the outcome away.

A strong, fair signal such as a cart is shared by many who do not buy, and is missing in many who do. A leak is
not: nearly every buyer has it and few others, or nearly everyone who has it buys.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from intentcast.models.inputs.raw import Words, column, list_lengths, log_numbers, parent_indices
from intentcast.schemas import NUMBERS

_FEWEST_BUYERS = 20
_SEPARATION, _SEPARATION_OF_CUSTOMERS = 0.85, 0.7
_CERTAINTY, _CERTAIN_COVERS = 0.95, 0.25
_NUMBER_AUC = 0.97
_NEARLY_ALL, _FAR_FROM_ALL = 0.97, 0.7


@dataclass(frozen=True)
class Leak:
    name: str
    """The name to list as `fair` under `[gate]` to let it pass."""
    evidence: str

    def __str__(self) -> str:
        return f'"{self.name}" gives the outcome away: {self.evidence}.'


def find_leaks(
    sample: pa.Table, fair: Collection[str] = (), extra: Mapping[str, np.ndarray] | None = None
) -> list[Leak]:
    """Return the leaks in a weighted sample of labelled examples, except those named in `fair`.

    `extra` holds the user's extra features of the same examples, by name.
    """
    found: dict[str, Leak] = {}
    for leak in (
        *_in_traits(sample),
        *_in_attributes(sample),
        *_in_numbers(sample),
        *_in_extra_features(sample, extra or {}),
    ):
        found.setdefault(leak.name, leak)
    return [leak for name, leak in found.items() if name not in fair]


def _shares(
    sample: pa.Table, words: Words, example_index: np.ndarray, among: np.ndarray
) -> list[tuple[str, float, float]]:
    """Return each word with its share of the buying and of the other examples, by descending difference."""
    label, weight = column(sample, "label") > 0, column(sample, "weight")
    if len(sample["person_id"].filter(among & label).unique()) < _FEWEST_BUYERS or not (among & ~label).any():
        return []
    size = max(1, len(words.distinct))
    example_index, codes = np.divmod(np.unique(example_index * size + words.codes), size)
    parts = [weight * (among & side) for side in (label, ~label)]
    shares = [np.bincount(codes, part[example_index], len(words.distinct)) / part.sum() for part in parts]
    return sorted((one for one in zip(words.distinct, *shares, strict=True) if one[0]), key=lambda one: one[2] - one[1])


def _in_traits(sample: pa.Table) -> Iterator[Leak]:
    base_rate = np.average(column(sample, "label"), weights=column(sample, "weight"))
    traits, example_index = Words.of(sample, "traits"), parent_indices(sample, "traits")
    categories = Words.of(sample, "step_categories").renamed(lambda name: name and f"category={name}")
    readings = [
        (traits, example_index),
        (categories, parent_indices(sample, "step_categories")),
        # A receipt may have the order's number at its end, or the language at its start.
        (traits.renamed(partial(_page_family, r"/[^/]+/?$", "/*")), example_index),
        (traits.renamed(partial(_page_family, r"^saw=/.+(?=/[^/]+/?$)", "saw=/*")), example_index),
    ]
    explained = 0.0
    for words, word_rows in readings:
        most = explained
        for word, buyers, others in _shares(sample, words, word_rows, np.full(len(sample), True)):
            # A family is named only if it separates the classes better than a page that was named already.
            if _reveals_label(buyers, others, base_rate) and buyers - others > explained:
                most = max(most, buyers - others)
                yield Leak(word, f"{buyers:.0%} of buying examples have it, and {others:.1%} of the others")
        explained = most


def _reveals_label(buyers: float, others: float, base_rate: float) -> bool:
    """Return whether something that these shares of the buying and of the other examples have is a leak."""
    # Where most labels are positive, as when most visitors return, certainty must not come from that alone.
    prior = min(base_rate, 0.5)
    certain = prior * buyers >= _CERTAINTY * (prior * buyers + (1 - prior) * others)
    return buyers - others >= _SEPARATION or (certain and buyers >= _CERTAIN_COVERS)


def _page_family(part: str, star: str, trait: str) -> str:
    return re.sub(part, star, trait) if trait.startswith("saw=/") else ""


def _in_attributes(sample: pa.Table) -> Iterator[Leak]:
    """Look among logged-in people who have not bought yet for an attribute that a later purchase has set."""
    words, example_index = Words.of(sample, "attributes"), parent_indices(sample, "attributes")
    logged_in = list_lengths(sample, "attributes") > 0
    logged_in[parent_indices(sample, "traits")[Words.of(sample, "traits").indices_in(["logged_in=yes"]) == 0]] = True
    customers = logged_in & (column(sample, "purchases") == 0)
    exact = _shares(sample, words, example_index, customers)

    # A total spent, or a date, differs for each buyer. Buyers have in common only that it is not the default.
    blanks = {word for word, _, others in exact if others >= 1 - _FAR_FROM_ALL}
    any_value = words.renamed(lambda word: f"{word.partition('=')[0]}=(anything)")
    not_blank = words.renamed(lambda word: "" if word in blanks else f"{word.partition('=')[0]}=(anything unusual)")
    for word, buyers, others in (
        *exact,
        *(one for some in (any_value, not_blank) for one in _shares(sample, some, example_index, customers)),
    ):
        if buyers - others >= _SEPARATION_OF_CUSTOMERS or (buyers >= _NEARLY_ALL and others <= _FAR_FROM_ALL):
            evidence = f"{buyers:.0%} of the customers about to buy already have {word}, and {others:.0%} of the others"
            yield Leak(word.partition("=")[0], evidence)


def _in_numbers(sample: pa.Table) -> Iterator[Leak]:
    for name, values in zip(NUMBERS, log_numbers(sample, NUMBERS).T, strict=True):
        yield from _by_auc(sample, name, values)


def _by_auc(sample: pa.Table, name: str, values: np.ndarray) -> Iterator[Leak]:
    auc = roc_auc_score(column(sample, "label"), values, sample_weight=column(sample, "weight"))
    if max(auc, 1 - auc) >= _NUMBER_AUC:
        yield Leak(name, f"it has an AUC of {max(auc, 1 - auc):.3f} by itself")


def _in_extra_features(sample: pa.Table, extra: Mapping[str, np.ndarray]) -> Iterator[Leak]:
    """Test each column as a number, and test being missing, zero or neither as three traits."""
    base_rate = np.average(column(sample, "label"), weights=column(sample, "weight"))
    for name, values in extra.items():
        is_missing = np.isnan(values)
        for fill in (values[~is_missing].min(initial=0) - 1, values[~is_missing].max(initial=0) + 1):
            yield from _by_auc(sample, name, np.where(is_missing, fill, values))
        states = Words(np.where(is_missing, 2, values != 0), ["zero or false", "not zero", "missing"])
        for state, buyers, others in _shares(sample, states, np.arange(len(sample)), np.full(len(sample), True)):
            if _reveals_label(buyers, others, base_rate):
                yield Leak(name, f"it is {state} in {buyers:.0%} of buying examples, and in {others:.1%} of the others")
