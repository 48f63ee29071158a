"""Learns from the positive examples how soon a label is known and, for a purchase, how much is spent."""

from functools import cached_property

import lightgbm
import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from sklearn.linear_model import TweedieRegressor

from intentcast.models.amount import Amount
from intentcast.models.forecast import Forecast
from intentcast.models.inputs.raw import column, log_numbers
from intentcast.schemas import NUMBERS, Target
from intentcast.training.prepare import EXAMPLE_KEY, is_held_out, sample_on_driver

_MOST_EXAMPLES = 100_000
_FEWEST_BUYERS, _FEWEST_BUYERS_FOR_TREES = 30, 200
_INPUTS = {
    Target.VISITOR: ("orders", "order_value", "basket_value", "mean_price"),
    Target.CUSTOMER: ("order_value", "order_rate_logged"),
}
# This is nearly a gamma distribution, but it allows the zero of a buyer who is refunded in full.
_TWEEDIE_POWER = 1.9
_TREE_SETTINGS = {
    **{"objective": "tweedie", "tweedie_variance_power": _TWEEDIE_POWER, "metric": "tweedie"},
    **{"num_leaves": 8, "min_data_in_leaf": 100, "feature_fraction": 0.5, "learning_rate": 0.03, "lambda_l2": 30},
    **{"seed": 1, "deterministic": True, "force_row_wise": True, "verbose": -1},
}


class Positives:
    """A weighted sample of the positive examples among `examples`, which is collected when it is first needed."""

    def __init__(self, examples: DataFrame, target: Target) -> None:
        self._examples, self._target = examples, target

    def forecast(self, with_trees: bool = False) -> Forecast:
        """Return the target's forecast. Its amount has trees only if they are asked for and there are enough buyers."""
        target = self._target
        return Forecast(
            is_complement=target is Target.CHURN,
            maturity=maturity(self._sample) if target.follows_the_level else [],
            amount=fit_amount(self._sample, target, with_trees) if target.has_revenue else None,
        )

    @cached_property
    def _sample(self) -> pa.Table:
        names = (*EXAMPLE_KEY, "label", "weight", "days_to_label", "revenue", *NUMBERS)
        rows = self._examples.where("label").select(*names, is_held_out().alias("held_out"))
        return sample_on_driver(rows, buying=_MOST_EXAMPLES, others=1)


def maturity(positives: pa.Table) -> list[float]:
    """Return the share of the positive labels that are known after one day, after two days, and so on."""
    known = np.cumsum(np.bincount(positives["days_to_label"].to_numpy() - 1, column(positives, "weight")))
    return (known / known[-1]).round(4).tolist()


def fit_amount(positives: pa.Table, target: Target, with_trees: bool) -> Amount | None:
    """Return the model of the amount, or None if too few buyers' orders have a value."""
    valued = positives.filter(positives["revenue"].is_valid())
    revenue, weight = column(valued, "revenue"), column(valued, "weight")
    if (buyers := len(valued["person_id"].filter(revenue > 0).unique())) < _FEWEST_BUYERS:
        return None

    # Dividing by the mean makes the penalties mean the same in every currency.
    mean, weight = np.average(revenue, weights=weight), weight / weight.mean()
    line = TweedieRegressor(power=_TWEEDIE_POWER, alpha=1 / buyers, link="log", solver="newton-cholesky")
    line.fit(log_numbers(valued, _INPUTS[target]), revenue / mean, weight)
    weights = dict(zip(_INPUTS[target], line.coef_, strict=True))
    amount = Amount(weights=weights, intercept=line.intercept_ + np.log(mean), highest=revenue.max())

    if with_trees and buyers >= _FEWEST_BUYERS_FOR_TREES:
        held_out, inputs = np.asarray(valued["held_out"]), log_numbers(valued, NUMBERS)
        start = np.log(amount.predict(valued) / mean)
        train, validation = (
            lightgbm.Dataset(inputs[rows], revenue[rows] / mean, weight=weight[rows], init_score=start[rows])
            for rows in (~held_out, held_out)
        )
        stop = lightgbm.early_stopping(50, verbose=False)
        amount.trees = lightgbm.train(_TREE_SETTINGS, train, 600, [validation], callbacks=[stop]).model_to_string()
        amount.tree_inputs = list(NUMBERS)

    # This loss weighs relative errors, so by itself it need not get the total right.
    amount.intercept += float(np.log(mean / np.average(amount.predict(valued), weights=weight)))
    return amount
