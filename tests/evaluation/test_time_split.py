from datetime import timedelta

import pyarrow as pa

from intentcast.config.site import Gate
from intentcast.evaluation.time_split import Buyers, shortfall, time_split_of
from intentcast.schemas import Target
from tests.features.cutting import MARCH, SPEC
from tests.rows import day


def test_no_training_label_reaches_into_the_test_period(spark):
    split = time_split_of(Target.VISITOR, MARCH[:25], SPEC, Gate())
    examples = spark.createDataFrame(
        pa.table({"day": MARCH, "label_known_on": [one + timedelta(7) for one in MARCH], "label": [False] * 31})
    )

    def days(condition):
        return sorted(row.day for row in examples.where(condition).collect())

    assert days(split.is_known) == MARCH[:18]
    assert days(split.is_test) == MARCH[11:18]
    assert days(split.is_training) == MARCH[:4]


def test_a_shortfall_gives_what_was_found_what_is_needed_and_when():
    split = time_split_of(Target.SESSION, MARCH[:20], SPEC, Gate())

    found = shortfall(Buyers(training=30, test=70, labelled=100, training_days=6, others=900), split, SPEC, Gate())

    assert found.startswith(
        "Not enough buyers to train the session model: 30 found, 100 needed. "
        "The logs give 6 training days and 14 test days."
    )
    assert "to test the session model: 7 found, 20 needed." in shortfall(
        Buyers(100, 7, 107, 6, 900), split, SPEC, Gate()
    )
    assert "non-buyers to train the session model: 9 found" in shortfall(
        Buyers(100, 20, 120, 6, 9), split, SPEC, Gate()
    )
    assert f"At 5.0 buyers a day, there should be enough by {day('04-03')}" in found
    assert shortfall(Buyers(100, 20, 120, 6, 900), split, SPEC, Gate()) is None


def test_without_labels_the_earliest_day_is_the_first_with_a_training_day():
    def first_day_said(logged):
        return shortfall(Buyers(0, 0, 0, 0, 0), time_split_of(Target.VISITOR, logged, SPEC, Gate()), SPEC, Gate())

    # One day to train on, its 7 days of labels, 7 test days and their 7 days of labels.
    assert "2025-03-22 at the earliest" in first_day_said(MARCH[:3])
    assert "2025-03-22 at the earliest" in first_day_said(MARCH[:10])


def test_no_date_is_promised_where_too_few_days_are_kept():
    split = time_split_of(Target.CUSTOMER, MARCH, SPEC, Gate())

    short, enough = (shortfall(Buyers(0, 0, 0, 0, 0), split, SPEC, Gate(), keep_days) for keep_days in (90, 91))

    assert short.endswith("Waiting is no use. Raise keep_days under [warehouse] to well above 91.")
    assert enough.endswith("with the logs of 2025-05-03 at the earliest.")
