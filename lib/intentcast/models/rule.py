"""The baseline that a trained model must beat: a logistic regression on three numbers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from intentcast.models.inputs.raw import Examples, log_numbers
from intentcast.schemas import Target

RULE, UNFITTED = "rule", "unfitted rule"

_FOR_A_PURCHASE = ("seconds_since_event", "page_views", "carts")
INPUTS = {
    Target.VISITOR: _FOR_A_PURCHASE,
    Target.SESSION: _FOR_A_PURCHASE,
    Target.CHURN: ("seconds_since_event", "active_days", "page_views"),
    Target.CUSTOMER: ("days_since_order", "order_days", "days_since_first_order"),
}


def rule_inputs(examples: Examples, names: Sequence[str]) -> np.ndarray:
    """Return `(examples, names)`: `ln(1 + x)` of each number, with seconds counted as hours."""
    inputs = log_numbers(examples, names)
    in_seconds = [name.startswith("seconds") for name in names]
    inputs[:, in_seconds] = np.log1p(np.expm1(inputs[:, in_seconds]) / 3600)
    return inputs


class Rule(BaseModel):
    """The defaults rank `visitor` and `session` until there are labels to fit. They are not calibrated."""

    inputs: tuple[str, ...] = _FOR_A_PURCHASE
    intercept: float = -6.0
    weights: tuple[float, ...] = (-0.5, 1.0, 0.5)

    def predict(self, examples: Examples) -> np.ndarray:
        """Return the probability for each raw example."""
        return expit(self.intercept + rule_inputs(examples, self.inputs) @ self.weights)

    def save(self, folder: Path) -> None:
        (folder / "rule.json").write_text(self.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "rule.json").read_text())
