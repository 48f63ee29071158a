from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intentcast.models.inputs.merging import merge
from intentcast.models.inputs.sequences import Steps
from tests.made_up import example, table

SIZES = {
    "natural": [1, 2, 3, 4, 5, 6, 7, 8, 9],
    "fibonacci": [1, 1, 2, 3, 5, 8, 13, 21],
    "exponent": [1, 2, 4, 8, 16, 32],
}


def merged(scheme, *examples):
    steps = merge(Steps.of(table(list(examples))), scheme)
    named = [np.array(words.distinct)[words.codes] for words in (steps.pages, steps.categories)]
    return [
        list(zip(*(part[steps.example_index == n] for part in (*named, steps.ages)), strict=True))
        for n in range(len(examples))
    ]


@pytest.mark.parametrize(
    ("scheme", "ages"),
    [
        # Nine steps aged 80 down to 0. Oldest group first; it is what was left over.
        ("natural", [70, 40, 15, 0]),  # 3 of 4, 3, 2, 1
        ("fibonacci", [75, 50, 25, 10, 0]),  # 2 of 5, 3, 2, 1, 1
        ("exponent", [75, 45, 15, 0]),  # 2 of 8, 4, 2, 1
    ],
)
def test_groups_grow_back_from_the_newest_step_and_take_their_mean_time(scheme, ages):
    [found] = merged(scheme, example(["/a"] * 9))

    assert [age for _, _, age in found] == ages


def test_a_group_takes_its_most_frequent_item_with_that_items_category_and_a_tie_goes_to_the_newest():
    # The groups are hat hat cap | boot sock | pen. In the first, the most frequent category is not the hat's last.
    row = example(
        ["hat", "hat", "cap", "boot", "sock", "pen"], step_categories=["sale", "hats", "sale", "shoes", "socks", "pens"]
    )

    assert merged("natural", row) == [[("hat", "hats", 40), ("sock", "socks", 15), ("pen", "pens", 0)]]


@pytest.mark.parametrize(
    ("scheme", "raw", "steps"), [("natural", 36, 8), ("fibonacci", 33, 7), ("exponent", 31, 5), ("fibonacci", 376, 12)]
)
def test_the_published_limits_fill_their_groups_exactly(scheme, raw, steps):
    assert [len(found) for found in merged(scheme, example(["/a"] * raw), example(["/a"] * (raw + 1)))] == [
        steps,
        steps + 1,
    ]


@settings(max_examples=50)
@given(
    st.sampled_from(sorted(SIZES)),
    st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=40), min_size=1, max_size=5),
)
def test_merging_many_examples_at_once_equals_a_plain_loop(scheme, batch):
    def by_hand(pages):
        left, groups = [(page, 10.0 * back) for back, page in enumerate(reversed(pages))], []
        for size in SIZES[scheme]:
            if group := left[:size]:
                groups.append(
                    (Counter(page for page, _ in group).most_common(1)[0][0], "", np.mean([age for _, age in group]))
                )
            left = left[size:]
        return groups[::-1]

    assert merged(scheme, *map(example, batch)) == [by_hand(pages) for pages in batch]
