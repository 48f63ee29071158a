import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit

from intentcast.config.site import Monitor
from intentcast.monitoring.accuracy import hindsight
from intentcast.monitoring.drift import drift
from intentcast.monitoring.findings import Findings
from intentcast.monitoring.lift import Arm, Lift
from intentcast.monitoring.night import Served
from tests.rows import day

SERVED = Served(version=2, model="blend", last_day=day("03-01"), tested_auc=0.85)


def alarms(looked_back=None, drifted=None, on="03-20"):
    return " ".join(Findings(day(on), Monitor(), SERVED, looked_back, drifted or {}, {}).alarms())


@pytest.mark.parametrize(
    ("signal", "too_high", "version", "expected"),
    [
        (1, 0, 2, "^$"),
        (0.4, 0, 2, "AUC has fallen from 0.850"),
        (0, 0, 2, "chance"),
        (1, 2, 2, "times the actual"),
        (0, 2, 1, "^$"),
    ],
)
def test_only_the_serving_versions_own_nights_raise_an_alarm(spark, signal, too_high, version, expected):
    dice = np.random.default_rng(0)
    risk, noise = dice.normal(size=(2, 10_000))
    scores = expit(-4.5 + too_high + 1.7 * (signal * risk + np.sqrt(1 - signal**2) * noise))
    rows = {
        "person_id": np.arange(10_000).astype(str),
        "probability": scores,
        "percentile": scores.argsort().argsort() / 100,
    }
    rows |= {
        "label": dice.random(10_000) < expit(-4.5 + 1.7 * risk),
        "model": ["blend"] * 10_000,
        "day": [day("03-05")] * 10_000,
    }

    looked_back = hindsight(spark.createDataFrame(pa.table(rows)), {day("03-05"): version}, 2, each_night=False)

    assert re.search(expected, alarms(looked_back))


def test_drift_is_seen_in_what_moved_and_not_in_a_small_sites_noise():
    dice = np.random.default_rng(0)

    def night(carts):
        return {
            "scores": {0: 400},
            "pages": Counter(dice.integers(10, size=40).tolist()),
            "carts": Counter(dice.poisson(carts, 400).tolist()),
        }

    steady, moved = drift([night(1) for _ in range(6)]), drift([night(carts) for carts in (1, 1, 1, 0.1, 0.1, 0.1)])

    assert alarms(drifted=steady) == ""
    assert "carts" in alarms(drifted=moved)
    assert "pages" not in alarms(drifted=moved)
    assert drift([night(1)]) == drift([{"scores": {0: 3}}, {"scores": {9: 3}}]) == {}
    assert drift([{}, night(1), night(0.1)])["carts"] > 0.25


def test_an_old_model_is_due():
    assert (alarms(on="04-05"), alarms(on="04-06")) == ("", "It has seen no logs of the last 36 days.")


def test_a_lift_below_the_least_that_matters_is_not_promised_for_tomorrow():
    findings = Findings(day("03-20"), Monitor(), SERVED, None, {}, {})
    lift = Lift(Arm(135_000, 5940), Arm(15_000, 600), days=30)

    assert re.fullmatch(r"about 5\d more days to show a lift of 10%", findings.wait(lift))
    small_site = Lift(Arm(12_000, 120), Arm(1400, 12), days=14)
    assert re.fullmatch(
        r"over a year to show a lift of 20%, or about 1\d\d more days for one of 50%", findings.wait(small_site)
    )
