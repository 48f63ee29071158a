import numpy as np
import pytest
from scipy.special import logit

from intentcast.evaluation.importance import FACTORS, mixed, permutation_importances
from intentcast.models.rule import Rule
from intentcast.research.studies.explain import shapley, surrogate
from tests.made_up import example, table

# The rule is linear in its three factors, so their exact contributions are known.
ROWS = table([example(["/a"], page_views=9.0, carts=3.0), example(["/a"], page_views=1.0, carts=0.0)])
EXACT = dict.fromkeys(FACTORS, 0) | {"page views": np.log(10 / 2), "carts": 0.5 * np.log(4)}


def logits(donors):
    return logit(Rule().predict(mixed(ROWS, donors)))


def test_shapley_values_of_the_rule_are_its_exact_contributions():
    [values] = shapley(logits, np.zeros((1, len(FACTORS))), np.ones((1, len(FACTORS))))

    assert dict(zip(FACTORS, values, strict=True)) == pytest.approx(EXACT, abs=1e-6)


def test_a_surrogate_of_the_rule_is_the_rule():
    weights, fit = surrogate(logits, 0, np.ones(3000, int), np.random.default_rng(0))

    assert weights == pytest.approx(EXACT, abs=0.01)
    assert fit > 0.999


def test_mixing_takes_each_factor_from_its_own_row():
    rows = table(
        [example(["/a"], traits=["device=phone", "country=dk"]), example(["/b", "/b"], traits=["device=tv", "saw=/b"])]
    )

    [found] = mixed(rows, np.array([[factor in ("device", "the latest steps") for factor in FACTORS]])).to_pylist()

    assert (found["traits"], found["step_pages"], found["page_views"]) == (["device=tv", "country=dk"], ["/b", "/b"], 1)


def test_only_a_factor_that_the_model_uses_and_that_tells_drives_it():
    rows = table(
        [example(["/a"], carts=float(n % 2), purchases=float(n % 2), label=bool(n % 2), weight=1.0) for n in range(400)]
    )

    found = permutation_importances(Rule(), rows)

    assert {factor for factor, loss in found.items() if loss} == {"carts"}
    assert found["carts"] == pytest.approx(0.5, abs=0.08)
