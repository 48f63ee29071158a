"""Platt scaling: `calibrated logit = slope * logit + intercept`."""

import numpy as np
from pydantic import BaseModel


class Calibration(BaseModel):
    slope: float = 1.0
    intercept: float = 0.0

    def apply(self, logits: np.ndarray) -> np.ndarray:
        """Return the calibrated logits."""
        return self.slope * logits + self.intercept
