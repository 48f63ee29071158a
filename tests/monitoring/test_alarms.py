"""The accuracy alarms, on simulated scores and purchases."""

import re
from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from intentcast.config.event_mapping import EventMapping
from intentcast.config.feature_spec import FeatureSpec
from intentcast.config.site import Monitor
from intentcast.evaluation.evaluate import evaluate_arrays
from intentcast.evaluation.metrics import GROUPS
from intentcast.evaluation.revenue import RevenueMetrics
from intentcast.monitoring.accuracy import Group, LiveRevenue, count_groups, live_accuracy, matured_nights
from intentcast.monitoring.model_findings import ModelFindings
from intentcast.monitoring.night import ServedModel
from intentcast.schemas import Target
from tests.rows import day

NIGHT = day("03-05")
BLEND = ServedModel(version=2, model="blend", tested_auc=0.85)
SPEC = FeatureSpec(EventMapping(("view",), ("cart",), ("purchase",)))


def count_in_memory(nights, groups):
    """What `count_groups` does in Spark, from each night's columns."""
    found = {}
    for group in groups:
        rows = {name: np.concatenate([nights[n][name] for n in group.nights]) for name in nights[group.nights[0]]}
        rows = {name: column[rows["control"] | (not group.control)] for name, column in rows.items()}
        if len(rows["label"]):
            scores = {"probability": rows["probability"], "rank": rows["percentile"] / 100}
            found[group] = evaluate_arrays(rows["person_id"], rows["label"], scores)
    return found


def columns(logits, label, control):
    # Coarse scores make for few bins, and so for quick resampling.
    logits = np.round(logits * 4) / 4
    percentile = pd.Series(logits).rank(pct=True).to_numpy() * 99
    people = np.arange(len(label))
    return {"person_id": people, "probability": expit(logits), "percentile": percentile.round()} | {
        "label": label,
        "control": control,
    }


def one_night(signal=1, too_high=0, people=10_000, held_back=0.1, campaign=None, seed=0):
    """`campaign` gives the chances of the target arm from what they would have been."""
    dice = np.random.default_rng(seed)
    risk, noise = dice.normal(size=(2, people))
    control, chance = dice.random(people) < held_back, expit(-4.5 + 1.7 * risk)
    if campaign:
        chance = np.where(control, chance, campaign(chance))
    logits = -4.5 + too_high + 1.7 * (signal * risk + np.sqrt(1 - signal**2) * noise)
    return columns(logits, dice.random(people) < chance, control)


def findings(night, scored_by=BLEND, serving=BLEND, campaigns=False):
    looked_back = live_accuracy({NIGHT: scored_by}, partial(count_in_memory, {NIGHT: night}))
    return ModelFindings(day("03-20"), Monitor(), serving, looked_back, {}, campaigns)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("signal", "too_high", "expected"),
    [
        (1, 0, "^$"),
        (0.4, 0, "AUC has fallen from 0.850"),
        (0, 0, "chance"),
        (1, 2, "times the actual"),
        (1, -2, "times the actual"),
    ],
)
def test_the_matured_nights_raise_an_alarm_whichever_version_serves_now(signal, too_high, expected, version):
    found = findings(one_night(signal, too_high), serving=BLEND.model_copy(update={"version": version}))

    assert re.search(expected, " ".join(found.alarms()))
    assert ["which version 2 scored" in note for note in found.notes()] == [True] * (version == 3)


def test_the_unfitted_rule_is_due_only_while_it_serves_and_its_probabilities_are_not_judged():
    unfitted, night = ServedModel(version=1, model="unfitted rule"), one_night(too_high=-3)

    assert findings(night, scored_by=unfitted).alarms() == []
    assert "enough buyers to learn from" in findings(night, scored_by=unfitted, serving=unfitted).alarms()[0]


@pytest.mark.parametrize("exported", [True, False])
@pytest.mark.parametrize(
    "campaign",
    [lambda chance: np.where(chance > 0.02, 5 * chance, chance), lambda chance: chance + 0.06],
    ids=["on the likeliest", "on everyone"],
)
def test_a_campaign_that_works_raises_no_alarm_and_hides_no_miscalibration(campaign, exported):
    sound = findings(one_night(campaign=campaign), campaigns=exported)
    too_low = findings(one_night(too_high=-1.7, campaign=campaign), campaigns=exported)

    assert sound.live_accuracy.pooled.predicted_over_actual.high < 0.5
    assert sound.alarms() == []
    assert "Campaigns may be why" in sound.notes()[0]
    assert ["times the actual buyers" in alarm for alarm in too_low.alarms()] == [True]


def test_a_small_sites_few_control_buyers_do_not_turn_a_campaign_into_an_alarm():
    nights = [one_night(people=600, campaign=lambda chance: 5 * chance, seed=seed) for seed in range(40)]

    assert [alarm for night in nights for alarm in findings(night, campaigns=True).alarms()] == []


def test_without_a_control_arm_extra_buyers_are_an_alarm_only_if_nothing_was_exported():
    too_low, too_high = (one_night(too_high=shift, held_back=0) for shift in (-2, 2))

    assert [len(findings(too_low, campaigns=exported).alarms()) for exported in (False, True)] == [1, 0]
    assert len(findings(too_high, campaigns=True).alarms()) == 1


def test_a_churn_model_is_judged_by_returning_visitors():
    churn = BLEND.model_copy(update={"target": Target.CHURN})

    (alarm,) = findings(one_night(too_high=2), scored_by=churn, serving=churn).alarms()

    assert alarm.endswith("times the actual returning visitors.")


def test_an_auc_just_below_0_6_is_near_chance_for_purchases_but_not_for_churn():
    night = one_night(signal=0.19, people=150_000)

    def is_near_chance(target):
        rule = ServedModel(target=target, version=1, model="rule")
        return "chance" in " ".join(findings(night, scored_by=rule, serving=rule).alarms())

    assert (is_near_chance(Target.VISITOR), is_near_chance(Target.CHURN)) == (True, False)


@pytest.mark.parametrize(
    ("times", "buyers", "campaigns", "is_due"),
    [
        (1, 200, False, False),
        (3, 200, True, True),
        (0.3, 200, False, True),
        (0.3, 200, True, False),
        (3, 29, False, False),
    ],
)
def test_revenue_that_is_far_off_is_an_alarm_unless_campaigns_or_chance_may_explain_it(
    times, buyers, campaigns, is_due
):
    actual = np.random.default_rng(0).exponential(size=(GROUPS, 1))
    ranked = RevenueMetrics(np.ones_like(actual), actual, np.full_like(actual, times))

    found = ModelFindings(NIGHT, Monitor(), BLEND, None, {}, campaigns, LiveRevenue([NIGHT], buyers, ranked))

    assert ["times the actual revenue" in alarm for alarm in found.alarms()] == [True] * is_due


def test_a_night_repeats_what_monitor_measured_for_two_weeks_and_never_before_its_day():
    measured = findings(one_night(signal=0))

    def alarms(on):
        earlier = measured.measurements.repeated_on(day(on))
        return ModelFindings(day(on), Monitor(), BLEND, None, {}, earlier=earlier).alarms()

    assert alarms("03-20") == alarms("04-03") == measured.alarms() != []
    assert alarms("03-19") == alarms("04-04") == []


def test_spark_counts_the_groups_as_the_simulations_do(spark):
    nights = {day(on): one_night(people=2000, seed=seed) for seed, on in enumerate(("03-05", "03-06"))}
    groups = [Group(tuple(nights)), Group(tuple(nights), control=True), Group((NIGHT,))]
    rows = pd.concat(pd.DataFrame(one).assign(day=night) for night, one in nights.items())

    def figures(counted):
        parts = [counted[group] for group in groups]
        return [
            value
            for part in parts
            for one in part.models.values()
            for value in (part.examples, part.buyers, one.auc.value, one.predicted_over_actual.value)
        ]

    in_spark = count_groups(spark.createDataFrame(rows), groups)

    assert figures(in_spark) == pytest.approx(figures(count_in_memory(nights, groups)))


def half_a_year(seed, fails_on=None, people=3000):
    """Score every night and retrain every week. Yields each night's number and its alarms.

    From `fails_on`, the scores lose most of their signal, as when an input breaks.
    """
    dice, days = np.random.default_rng(seed), [date(2025, 1, 1) + timedelta(n) for n in range(182)]
    risk, control = dice.normal(size=people), dice.random(people) < 0.1
    bought = dice.random((len(days) + 8, people)) < 1 - (1 - expit(-4.5 + 1.7 * risk)) ** (1 / 7)
    served, scored = {}, {}
    for n, night in enumerate(days):
        if n % 7 == 0:
            test = one_night(people=people, seed=[seed, n])
            auc = evaluate_arrays(test["person_id"], test["label"], {"it": test["probability"]}).models["it"].auc
            version = ServedModel(
                version=n // 7 + 1, model="blend", last_day=night, tested_auc=auc.value, tested_auc_low=auc.low
            )
        signal = 0.35 if fails_on is not None and n >= fails_on else 1
        logits = -4.5 + 1.7 * (signal * risk + np.sqrt(1 - signal**2) * dice.normal(size=people))
        served[night], scored[night] = version, columns(logits, bought[n + 1 : n + 8].any(axis=0), control)

        matured = matured_nights(served, days[: n + 1], SPEC, Monitor().accuracy_nights)
        assert version.version not in {one.version for one in matured.values()}
        looked_back = live_accuracy(matured, partial(count_in_memory, scored)) if matured else None
        yield n, ModelFindings(night, Monitor(), version, looked_back, {}).alarms()


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]


@pytest.mark.parametrize("seed", SEEDS)
def test_half_a_year_of_weekly_retraining_raises_no_alarm_while_the_model_is_sound(seed):
    assert [(n, alarms) for n, alarms in half_a_year(seed) if alarms] == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_model_that_fails_under_weekly_retraining_raises_the_alarm_once_its_labels_mature(seed):
    alarmed = {n: alarms for n, alarms in half_a_year(seed, fails_on=150) if alarms}

    assert 157 <= min(alarmed) <= 164
    assert set(range(164, 182)) <= set(alarmed)
    assert all("AUC" in alarms[0] for alarms in alarmed.values())
