"""Fits Platt's calibration on validation scores, and keeps it only where it helps."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from intentcast.models.calibration import Calibration

_LOGITS = np.linspace(-20, 20, 4001)


class LogitHistogram:
    """Weights by half of the people, label and logit. Its size does not depend on the number of examples."""

    def __init__(self) -> None:
        self.weights = np.zeros((2, 2, len(_LOGITS)))

    def add(self, logits: np.ndarray, labels: np.ndarray, weights: np.ndarray, halves: np.ndarray) -> None:
        bins = np.rint(np.interp(logits, _LOGITS, np.arange(len(_LOGITS)))).astype(int)
        np.add.at(self.weights, (halves.astype(int), labels.astype(int), bins), weights)

    @property
    def auc(self) -> float:
        others, buying = self.weights.sum(axis=0)
        return float(buying @ (np.cumsum(others) - others / 2) / (buying.sum() * others.sum()))


def calibrate(histogram: LogitHistogram, offset: float) -> Calibration:
    """Adding `offset` alone undoes the sampling. Platt's line must beat that on people it was not fitted to."""
    plain = Calibration(intercept=offset)
    if not histogram.weights.sum(axis=2).all():
        return plain
    one, other = histogram.weights
    helps = all(_loss(_line(fit), held) < _loss(plain, held) for fit, held in ((one, other), (other, one)))
    line = _line(one + other)
    return line if helps and line.slope > 0 else plain


def _line(weights: np.ndarray) -> Calibration:
    labels, bins = weights.nonzero()
    fitted = LogisticRegression(C=100).fit(_LOGITS[bins, None], labels, weights[labels, bins])
    return Calibration(slope=fitted.coef_[0, 0], intercept=fitted.intercept_[0])


def _loss(calibration: Calibration, weights: np.ndarray) -> float:
    logits = calibration.apply(_LOGITS)
    return float(weights[0] @ np.logaddexp(0, logits) + weights[1] @ np.logaddexp(0, -logits))
