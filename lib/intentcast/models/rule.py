"""The baseline that a trained model must beat: a logistic regression on recency, page views and carts."""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from intentcast.models.inputs.raw import Examples, log_numbers

RULE, UNFITTED = "rule", "unfitted rule"
INPUTS = ("seconds_since_event", "page_views", "carts")


def rule_inputs(examples: Examples) -> np.ndarray:
    """Return `(examples, 3)`: `ln(1 + x)` of the hours since the last event, the page views and the carts."""
    inputs = log_numbers(examples, INPUTS)
    inputs[:, 0] = np.log1p(np.expm1(inputs[:, 0]) / 3600)
    return inputs


class Rule(BaseModel):
    """The default coefficients serve until there are labels to fit. Their probabilities are not calibrated."""

    intercept: float = -6.0
    weights: tuple[float, float, float] = (-0.5, 1.0, 0.5)

    def predict(self, examples: Examples) -> np.ndarray:
        """Return the probability for each raw example."""
        return expit(self.intercept + rule_inputs(examples) @ self.weights)

    def save(self, folder: Path) -> None:
        (folder / "rule.json").write_text(self.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "rule.json").read_text())
