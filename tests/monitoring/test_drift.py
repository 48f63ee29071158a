from collections import Counter
from datetime import timedelta

import numpy as np
import pytest

from intentcast.config.site import Monitor
from intentcast.monitoring.drift import drift
from intentcast.monitoring.model_findings import ModelFindings
from intentcast.monitoring.night import ServedModel
from intentcast.schemas import Target
from tests.rows import day


@pytest.fixture
def dice():
    return np.random.default_rng(0)


def profile(dice, people=400, carts=1.0, rescored=lambda logits: logits):
    logits = rescored(dice.normal(-6, 1.5, people))
    return {
        "scores": Counter(np.rint(logits * 4).astype(int).tolist()),
        "pages": Counter(dice.integers(10, size=people // 10).tolist()),
        "carts": Counter(dice.poisson(carts, people).tolist()),
    }


def findings(profiles, trained_on=None, versions=None, target=Target.VISITOR):
    nights = {
        day("03-01") + timedelta(n): ServedModel(
            target=target,
            version=versions[n] if versions else 2,
            model="blend",
            profile=one,
            training_profile=trained_on or {},
        )
        for n, one in enumerate(profiles)
    }
    return ModelFindings(max(nights), Monitor(), nights[max(nights)], None, drift(nights))


@pytest.mark.parametrize("people", [40, 400])
def test_a_small_sites_noise_is_no_drift(dice, people):
    for _ in range(50):
        steady = findings([profile(dice, people) for _ in range(3)], profile(dice, 7 * people))

        assert "scores" in steady.drift
        assert steady.alarms() == steady.notes() == []


def test_an_input_that_drifts_without_moving_the_scores_is_noted_and_is_no_alarm(dice):
    found = findings([profile(dice, carts=0.1) for _ in range(3)], profile(dice, 5000))

    assert found.alarms() == []
    assert ["carts" in note and "pages" not in note for note in found.notes()] == [True]


def test_scores_that_lose_their_top_are_an_alarm_that_names_the_input_and_outlives_a_retraining(dice):
    nights = [profile(dice, carts=0.1, rescored=lambda logits: logits.clip(max=-4)) for _ in range(7)]

    (alarm,) = findings(nights, profile(dice, 5000), versions=[2] * 6 + [3]).alarms()

    assert "scores have drifted" in alarm
    assert "carts" in alarm
    assert "pages" not in alarm


def test_a_shuffle_among_those_who_will_not_buy_is_no_alarm(dice):
    nights = [profile(dice, rescored=lambda logits: logits.clip(min=-6.5)) for _ in range(7)]

    assert findings(nights, profile(dice, 5000)).alarms() == []


def test_a_version_without_a_training_profile_is_compared_with_its_first_nights(dice):
    steady = [profile(dice) for _ in range(6)]
    moved = [profile(dice, carts=0.1, rescored=lambda logits: logits - 2) for _ in range(3)]

    assert findings(steady).alarms() == []
    assert "carts" in findings([{}, *steady[:3], *moved]).alarms()[0]


def test_the_same_few_customers_on_seven_nights_are_no_larger_a_sample(dice):
    def of_customers(people, **options):
        return findings([profile(dice, people, **options)] * 7, profile(dice, 2000), target=Target.CUSTOMER)

    assert of_customers(40).drift == {}
    assert "drifted" in of_customers(2000, rescored=lambda logits: logits - 2).alarms()[0]


def test_too_few_nights_or_people_give_no_figure(dice):
    assert findings([profile(dice)] * 2, profile(dice)).drift == {}
    assert findings([{"scores": {9: 3}}] * 3, {"scores": {0: 300}}).drift == {}
