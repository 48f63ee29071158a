from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from intentcast.config.feature_spec import FeatureSpec
from intentcast.models.calibration import Calibration
from intentcast.models.rule import Rule
from intentcast.schemas import FEATURES, NUMBERS, Target
from intentcast.scoring.facts import ReasonContext, facts_of
from intentcast.scoring.reasons import reasons
from tests.made_up import example, untrained
from tests.rows import MEANING, at

ASKED = ReasonContext(FeatureSpec(MEANING), Target.VISITOR, "purchase", date(2025, 3, 21))
DAY = 86_400.0


def examples(*rows):
    return pa.Table.from_pylist(list(rows), FEATURES)


def visitor(steps, **fields):
    """Each step is an event, its page, and its age at the end of 20 March."""
    names, pages, ages = map(list, zip(*steps, strict=True))
    traits = [
        *(f"did={name}" for name in dict.fromkeys(names[::-1])),
        *(f"saw={p}" for p in dict.fromkeys(pages[::-1])),
    ]
    counts = dict.fromkeys(NUMBERS, 0.0) | {"events": len(steps), "page_views": names.count("view")}
    cart = [age for name, age in zip(names, ages, strict=True) if name == "cart"]
    counts |= {"carts": len(cart), "seconds_since_cart": min(cart, default=None), "seconds_since_event": ages[-1]}
    steps = {"step_events": names, "step_ages": ages, "traits": traits, "clock": at("03-20 23:59:59").timestamp()}
    return example(pages) | counts | steps | fields


def test_the_rule_gives_only_the_reasons_that_it_goes_by_with_the_strongest_first():
    keen = visitor([*[("view", "/a", 3 * DAY + n) for n in (3, 2, 1)], ("cart", "/a", DAY), ("wish", "/b", DAY - 1)])
    idle = visitor([("view", "/a", 20 * DAY)])

    texts, kinds = reasons(Rule(), examples(keen, idle), ASKED)

    assert texts.to_pylist() == [["visited yesterday", "viewed 3 pages", "added to the cart 2 days ago"], []]
    assert kinds.to_pylist()[0] == ["visited recently", "viewed several pages", "added to the cart"]
    assert reasons(Rule(weights=(0, 0, 1)), examples(keen), ASKED)[0].to_pylist() == [["added to the cart 2 days ago"]]


def test_taking_a_fact_away_changes_all_that_is_counted_from_it_and_nothing_else():
    one = visitor([("view", "/a", 500.0), ("wish", "/a", 400.0), ("cart", "/b", 100.0)], attributes=["plan=plus"])

    without = {
        text: row
        for some in facts_of(examples(one), ASKED)
        for text, row in zip(some.texts, some.without.to_pylist(), strict=True)
    }

    def changes(text):
        return {name: value for name, value in without[text].items() if value != one[name]}

    assert changes('did "wish" yesterday') == {
        **{"step_events": ["view", "cart"], "step_pages": ["/a", "/b"], "step_categories": ["", ""]},
        "step_products": ["", ""],
        **{"step_ages": [500, 100], "events": 2, "traits": ["did=cart", "did=view", "saw=/b", "saw=/a"]},
    }
    assert changes("saw /b yesterday") == {
        "step_pages": ["/a", "/a", "(unknown)"],
        "traits": ["did=cart", "did=wish", "did=view", "saw=(unknown)", "saw=/a"],
    }
    assert changes("spent over 6 minutes on the site")["step_ages"] == [110, 105, 100]
    assert changes("plan is plus") == {"attributes": ["plan=(unknown)"]}
    assert np.isnan(without["added to the cart yesterday"]["seconds_since_cart"])


@pytest.mark.parametrize("model", ["lstm", "sequential"])
def test_a_persons_reasons_do_not_depend_on_who_else_is_in_the_batch(model):
    # With a steeper slope, the random LSTM gives probabilities too near 0 to be compared.
    network = replace(untrained(model), calibration=Calibration())
    rows = [
        visitor([("cart", "/b", 5.0)]),
        *(visitor([("view", p, 9.0 - n) for n, p in enumerate(["/a", "/b"] * k)]) for k in (1, 4)),
    ]

    together = reasons(network, examples(*rows), ASKED)[0].to_pylist()

    assert together == [reasons(network, examples(row), ASKED)[0].to_pylist()[0] for row in rows]
    assert any(together)
