import numpy as np
import pytest

from intentcast.evaluation.leaks import find_leaks
from tests.made_up import example, table


def leaks(describe, fair=()):
    """`describe` is given whether an example buys, and a function that is true so often."""
    dice, rows = np.random.default_rng(0), []
    for n in range(3000):
        buys = n < 300
        rows.append(
            example(["/a"], person_id=f"p{n}", label=buys, weight=1.0 if buys else 5.5, purchases=0.0)
            | describe(buys, lambda chance: dice.random() < chance)
        )
    return [leak.name for leak in find_leaks(table(rows), fair)]


def trait(name, buyers, others):
    return lambda buys, often: {"traits": [name] * often(buyers if buys else others)}


def customers(attributes):
    """A fifth are logged in."""
    return lambda buys, often: (
        {"traits": ["logged_in=yes"], "attributes": attributes(buys, often)} if often(0.2) else {}
    )


@pytest.mark.parametrize(
    ("describe", "named"),
    [
        (trait("saw=/receipt", 0.9, 0.001), "saw=/receipt"),
        (trait("saw=/basket", 0.97, 0.06), "saw=/basket"),
        (lambda buys, often: {"traits": [f"saw=/receipt/{[often(0.5) for _ in range(9)]}"] * buys}, "saw=/receipt/*"),
        (lambda buys, often: {"traits": [f"saw=/{[often(0.5) for _ in range(4)]}/thanks"] * buys}, "saw=/*/thanks"),
        (lambda buys, often: {"step_categories": ["bought" if buys else ""]}, "category=bought"),
        (customers(lambda buys, often: ["status=customer"] * (buys and often(0.9))), "status"),
        (customers(lambda buys, often: [f"last={[often(0.5) for _ in range(9)] if buys else 'never'}"]), "last"),
        (trait("did=download_policy", 0.4, 0), "did=download_policy"),
        (customers(lambda buys, often: ["status=customer" if buys or often(0.4) else "status=lead"]), "status"),
        (customers(lambda buys, often: [f"spent={1 + often(0.5)}" if buys or often(0.3) else "spent=0"]), "spent"),
        (lambda buys, often: {"seconds_since_event": 0.001 if buys else 60.0}, "seconds_since_event"),
    ],
)
def test_a_leak_is_named_unless_a_reviewer_has_called_it_fair(describe, named):
    assert leaks(describe) == [named]
    assert leaks(describe, fair=[named]) == []


@pytest.mark.parametrize(
    "describe",
    [
        trait("did=cart", 0.75, 0.03),
        trait("saw=/review-order", 0.05, 0),
        customers(lambda buys, often: [f"plan={'plus' if often(0.7 if buys else 0.2) else 'basic'}"]),
        customers(lambda buys, often: ["country=dk"]),
    ],
)
def test_a_strong_and_fair_signal_passes(describe):
    assert leaks(describe) == []


@pytest.mark.parametrize(
    ("value", "is_a_leak"),
    [
        (lambda buys, noise: -10.0 * buys + noise, True),
        (lambda buys, noise: np.where(buys, noise - 0.5, np.nan), True),
        (lambda buys, noise: 1.0 * (buys & (noise < 0.4)), True),
        (lambda buys, noise: 1.0 * (noise < np.where(buys, 0.75, 0.03)), False),
        (lambda buys, noise: noise * np.nan, False),
    ],
)
def test_an_extra_feature_is_checked_by_its_values_and_by_where_it_is_missing(value, is_a_leak):
    buys = np.arange(1000) < 100
    sample = table([example(["/a"], person_id=f"p{n}", label=bool(one), weight=1.0) for n, one in enumerate(buys)])
    extra = {"mine": value(buys, np.random.default_rng(0).random(1000))}

    assert [leak.name for leak in find_leaks(sample, (), extra)] == ["mine"] * is_a_leak
    assert find_leaks(sample, ["mine"], extra) == []


def test_a_common_trait_is_no_leak_where_nearly_everyone_is_positive():
    sample = table([example(["/a"], person_id=f"p{n}", label=n >= 30, weight=1.0) for n in range(1000)])

    assert find_leaks(sample) == []
