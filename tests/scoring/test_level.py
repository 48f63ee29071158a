from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.rows import ROW, Kind
from intentcast.features.kernel.shop import ShopState
from intentcast.features.kernel.stream import run_kernel
from intentcast.models.bundle import Bundle
from intentcast.models.forecast import Forecast
from intentcast.models.rule import Rule
from intentcast.schemas import UNDATED, Target
from intentcast.scoring.level import LEVEL_COLUMNS, LEVELS, LevelCheck, corrected, fitted_level, maturing_days
from tests.rows import MEANING

NIGHT, DAY = date(2025, 3, 10), 86_400_000_000
WEEK = [NIGHT - timedelta(days=back) for back in range(1, 8)]


def level_of(bought_days_ago, events=0):
    """4,000 people visited 8 days ago. The model gives each 5% for a week, over which labels mature evenly."""

    def row(person, kind, days_ago, **fields):
        day = (NIGHT - UNDATED).days - days_ago
        same = {"bucket": person, "history": person, "visitor_id": str(person), "offline": False, "hidden": False}
        return (
            same
            | {"kind": kind, "day": day, "micros": day * DAY + DAY // 2, "is_purchase": kind == Kind.OUTCOME}
            | fields
        )

    rows = [row(person, Kind.EVENT, 8, event="view") for person in range(4000)]
    rows += [row(person, Kind.OUTCOME, days_ago) for person, days_ago in enumerate(bought_days_ago)]
    model = Bundle.of(Rule(intercept=np.log(0.05 / 0.95), weights=(0, 0, 0)))
    bundle = Forecast(maturity=[day / 7 for day in range(1, 8)]).added_to(model)
    batches = pa.Table.from_pylist(rows, ROW).sort_by("bucket").to_batches()
    check = LevelCheck(NIGHT, WEEK, {Target.VISITOR: bundle}, events)
    found = run_kernel(check, LEVEL_COLUMNS, FeatureSpec(MEANING), ShopState(UNDATED), batches)
    sums = pa.Table.from_batches(found).to_pandas().groupby("level").sum()
    return fitted_level(sums["observed"].iloc[0], sums["expected"])


@pytest.mark.parametrize(("a_day", "level"), [(29, 1), (56, 2), (14, 0.5)])
def test_the_level_is_the_one_that_explains_the_labels_known_so_far(a_day, level):
    assert level_of(list(range(7)) * a_day) == pytest.approx(level, rel=0.05)


def test_scoring_a_sample_of_the_cuts_gives_nearly_the_same_level():
    bought = list(range(7)) * 56

    assert level_of(bought, events=60_000) == pytest.approx(level_of(bought), rel=0.05)


def test_a_small_shop_stays_near_1_and_a_large_one_within_the_limits():
    assert 0.85 < fitted_level(0, 3 * LEVELS) < 1 < fitted_level(6, 3 * LEVELS) < 1.15
    assert (fitted_level(0, 5000 * LEVELS), fitted_level(100_000, 5000 * LEVELS)) == (0.25, 4)


def test_a_correction_keeps_the_order_and_the_range():
    probabilities = np.array([0, 1e-7, 2e-7, 0.01, 0.6, 0.99, 1])

    for level in (0.25, 4):
        found = corrected(probabilities, level)
        assert (found[0], found[-1], bool((np.diff(found) > 0).all())) == (0, 1, True)


def test_no_label_is_taken_from_across_a_missing_day():
    assert maturing_days([NIGHT, *WEEK, NIGHT - timedelta(days=8)], NIGHT) == WEEK
    assert maturing_days([NIGHT, *WEEK[:2], *WEEK[3:]], NIGHT) == WEEK[:2]
    assert maturing_days(WEEK, NIGHT) == []
