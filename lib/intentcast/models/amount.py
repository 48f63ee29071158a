"""The model of how much someone spends within the horizon, given that they buy."""

from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import BaseModel

from intentcast.models.inputs.raw import Examples, log_numbers

REGRESSION, BOOSTED = "regression", "trees"


class Amount(BaseModel):
    """A log-linear regression, which is the baseline, and any trees that were boosted from it."""

    weights: dict[str, float]
    """The coefficient of `ln(1 + x)` for each number."""
    intercept: float
    highest: float
    """The largest amount in training. No forecast is above it, whatever price a faulty tag may send."""
    trees: str | None = None
    tree_inputs: list[str] = []

    @property
    def name(self) -> str:
        return BOOSTED if self.trees else REGRESSION

    def logs(self, examples: Examples) -> np.ndarray:
        """Return the natural logarithm of each raw example's amount."""
        logs = self.intercept + log_numbers(examples, list(self.weights)) @ list(self.weights.values())
        if self.trees and len(examples):
            logs += _booster(self.trees).predict(log_numbers(examples, self.tree_inputs), raw_score=True, num_threads=1)
        return logs

    def predict(self, examples: Examples) -> np.ndarray:
        """Return each raw example's amount, in the site's currency."""
        return np.exp(self.logs(examples).clip(max=np.log(self.highest)))


@lru_cache(maxsize=8)
def _booster(text: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=text)
