import math

import numpy as np
import pytest

from intentcast.campaigns.lift import Arm, Lift, Verdict


def lift(target, control):
    return Lift(Arm(target[1], target[0]), Arm(control[1], control[0]), days=10)


def test_the_interval_is_newcombes_own_example():
    # Statistics in Medicine 17 (1998), 873: 56 of 70 against 48 of 80.
    assert lift((56, 70), (48, 80)).difference == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(("rate", "true_lift"), [(0.005, 0), (0.02, 0), (0.02, 0.5), (0.2, -0.2)])
def test_the_intervals_hold_the_truth_nineteen_times_in_twenty(rate, true_lift):
    dice = np.random.default_rng(0)
    counts = zip(dice.binomial(9000, rate * (1 + true_lift), 4000), dice.binomial(1000, rate, 4000), strict=True)
    found = [lift((target, 9000), (control, 1000)) for target, control in counts]

    assert 0.94 < np.mean([one.difference.low < rate * true_lift < one.difference.high for one in found]) < 0.975
    assert 0.94 < np.mean([one.relative().low < true_lift < one.relative().high for one in found]) < 0.975
    assert all((one.difference.low > 0) == (one.relative().low > 0) for one in found)


def test_looking_every_morning_does_not_find_a_lift_where_there_is_none():
    dice, mornings = np.random.default_rng(0), np.arange(1, 61)
    by_interval = by_verdict = 0
    for _ in range(300):
        target, control = (dice.binomial(size, 0.02, len(mornings)).cumsum() for size in (900, 100))
        looks = [lift((t, 900 * n), (c, 100 * n)) for t, c, n in zip(target, control, mornings, strict=True)]
        apart = [one for one in looks if not one.difference.low < 0 < one.difference.high]
        by_interval += bool(apart)
        by_verdict += any(one.verdict(0.2) in (Verdict.RAISES, Verdict.LOWERS) for one in apart)

    print(f"Found on some morning by the interval {by_interval / 300:.1%}, by the verdict {by_verdict / 300:.1%}")
    assert by_verdict / 300 <= 0.05 < 0.25 < by_interval / 300


def test_after_the_wait_that_it_gives_a_real_lift_shows_about_four_times_in_five():
    days = 10 + lift((270, 9000), (20, 1000)).days_to_tell(0.5)
    dice = np.random.default_rng(0)

    later = [
        lift((dice.binomial(900 * days, 0.03), 900 * days), (dice.binomial(100 * days, 0.02), 100 * days))
        for _ in range(300)
    ]

    assert 0.7 < np.mean([one.verdict(0.5) is Verdict.RAISES for one in later]) < 0.9


def test_the_verdicts_and_the_edges():
    assert lift((90_000, 900_000), (10_000, 100_000)).verdict(0.2) is Verdict.NO_EFFECT
    assert lift((90, 9000), (40, 1000)).verdict(0.2) is Verdict.LOWERS
    assert lift((5, 100), (0, 0)).verdict(0.2) is Verdict.ONE_ARM
    assert not lift((0, 44_000), (1, 4800)).has_an_interval
    nobody = lift((0, 900), (0, 100))
    assert (nobody.verdict(0.2), nobody.days_to_tell(0.2), nobody.relative()[1:]) == (
        Verdict.TOO_EARLY,
        None,
        (-1, math.inf),
    )
