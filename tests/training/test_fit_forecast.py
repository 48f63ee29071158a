import numpy as np
import pyarrow as pa
import pytest

from intentcast.models.amount import Amount
from intentcast.schemas import NUMBERS, Target
from intentcast.training.fit_forecast import fit_amount, maturity


def buyers(count, currency=1.0):
    """Each spends about their usual order, or three times that with a full basket. One in twenty is refunded."""
    dice = np.random.default_rng(0)
    usual, full = dice.lognormal(4, 1, count) * currency, dice.random(count) < 0.3
    revenue = usual * (1 + 2 * full) * dice.gamma(8, 1 / 8, count) * (dice.random(count) > 0.05)
    columns = dict.fromkeys(NUMBERS, np.zeros(count)) | {"order_value": usual, "carts": full * 5.0, "revenue": revenue}
    people = {"person_id": np.arange(count).astype(str), "held_out": np.arange(count) % 7 == 0}
    return pa.table(columns | people | {"weight": np.ones(count)})


@pytest.mark.parametrize("currency", [1, 15_000])
def test_trees_find_what_the_regression_misses_and_both_get_the_total_right(currency):
    rows = buyers(3000, currency)
    revenue = rows["revenue"].to_numpy()

    plain, boosted = (fit_amount(rows, Target.CUSTOMER, trees) for trees in (False, True))

    predicted = [Amount.model_validate_json(one.model_dump_json()).predict(rows) for one in (plain, boosted)]
    assert plain.weights["order_value"] == pytest.approx(1, abs=0.1)
    assert [one.sum() for one in predicted] == pytest.approx([revenue.sum()] * 2, rel=0.01)
    assert np.abs(predicted[1] - revenue).mean() < 0.7 * np.abs(predicted[0] - revenue).mean()


def test_an_absurd_number_gives_no_more_than_the_largest_amount_in_training():
    rows = buyers(100)
    absurd = rows.set_column(NUMBERS.index("order_value"), "order_value", [np.full(100, 1e12)])

    amount = fit_amount(rows, Target.CUSTOMER, with_trees=True)

    assert (amount.name, amount.predict(absurd).max()) == (
        "regression",
        pytest.approx(max(rows["revenue"].to_pylist())),
    )


def test_there_is_no_amount_without_enough_orders_that_have_a_value():
    unvalued = buyers(100).drop_columns("revenue").append_column("revenue", pa.nulls(100, pa.float64()))

    assert fit_amount(buyers(20), Target.VISITOR, False) is fit_amount(unvalued, Target.VISITOR, False) is None


def test_maturity_is_the_weighted_share_of_labels_known_by_each_day():
    assert maturity(pa.table({"days_to_label": [1, 3, 3], "weight": [2.0, 1.0, 5.0]})) == [0.25, 0.25, 1]
