"""A shop that has only orders, and is closed on Saturdays, from `init` to its nights."""

from datetime import date, timedelta
from random import Random

import pytest

from intentcast.errors import UserError
from intentcast.ingest.usable_days import usable_days
from intentcast.steps.first_run import first_run
from intentcast.steps.init import init
from intentcast.steps.nightly import ingest_night, nightly
from tests.shop import opened, read_table

FRIDAY, SATURDAY, SUNDAY = (date(2025, 3, day) for day in (7, 8, 9))


def deliver(folder, name, days, event=""):
    """Write 20 orders for each day. Customers with low numbers order more often."""
    dice, lines = Random(1), ["customer_id,time,order_id,total" + (event and ",event")]
    for day in days:
        for number in range(20 if day.weekday() != 5 else 0):
            customer = 1 + int(400 * dice.random() ** 2)
            lines.append(
                f"{customer},{day} 10:{number:02},{day}-{number},{10 + customer % 7}" + (event and f",{event}")
            )
    (folder / "export").mkdir(exist_ok=True)
    (folder / "export" / name).write_text("\n".join([*lines, ""]))


def new_shop(folder, days, event=""):
    history = [FRIDAY - timedelta(back) for back in reversed(range(days))]
    deliver(folder, "history.csv", history, event)
    init(str(folder / "export"), folder / "site.toml")
    return history


def test_logs_of_purchases_pass_a_closed_day_and_stop_for_a_missing_one(spark, tmp_path):
    history = new_shop(tmp_path, days=9, event="purchase")

    with opened(tmp_path) as run:
        ingest_night(run, SATURDAY)
        assert usable_days(run) == history
        with pytest.raises(UserError, match="no orders after Friday, 2025-03-07, where about 20 were expected"):
            ingest_night(run, SUNDAY)


@pytest.mark.slow
def test_an_orders_file_is_enough_to_score_customers_on_every_day(spark, tmp_path):
    new_shop(tmp_path, days=45)

    with opened(tmp_path) as run:
        assert first_run(run).day == FRIDAY
        nightly(run, SATURDAY)
        with pytest.raises(UserError, match="A delivery may be missing"):
            nightly(run, SUNDAY)
        deliver(tmp_path, "sunday.csv", [SUNDAY])
        nightly(run, SUNDAY)

    scores = [read_table(tmp_path / "warehouse", "customer_scores", day) for day in (FRIDAY, SATURDAY, SUNDAY)]
    assert [sum(row["orders"] for row in rows) for rows in scores] == [780, 780, 800]
    assert all(0 < row["probability"] < 1 and row["expected_revenue"] > 0 for row in scores[1])
    assert read_table(tmp_path / "warehouse", "customer_examples", date(2025, 2, 1))
    assert "Yesterday had 0 purchases" in (tmp_path / f"warehouse/reports/{SATURDAY}.html").read_text()
