"""Fits Platt scaling on validation scores, and keeps it only where it lowers the held-out loss."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from intentcast.models.calibration import Calibration

_LOGITS = np.linspace(-20, 20, 4001)


class LogitHistogram:
    """Sums of weights by validation fold, label and binned logit. Its size is independent of the number of examples."""

    def __init__(self) -> None:
        self.weights = np.zeros((2, 2, len(_LOGITS)))

    def add(self, logits: np.ndarray, labels: np.ndarray, weights: np.ndarray, halves: np.ndarray) -> None:
        """Add one batch of examples. `halves` has the fold of each, 0 or 1."""
        bins = np.rint(np.interp(logits, _LOGITS, np.arange(len(_LOGITS)))).astype(int)
        np.add.at(self.weights, (halves.astype(int), labels.astype(int), bins), weights)

    @property
    def auc(self) -> float:
        """The weighted AUC over both folds."""
        others, buying = self.weights.sum(axis=0)
        return float(buying @ (np.cumsum(others) - others / 2) / (buying.sum() * others.sum()))


def calibrate(histogram: LogitHistogram, offset: float) -> Calibration:
    """Return Platt scaling if, in two-fold cross-validation, it beats only adding `offset`, which undoes sampling."""
    plain = Calibration(intercept=offset)
    if not histogram.weights.sum(axis=2).all():
        return plain
    one, other = histogram.weights
    helps = all(_loss(_platt(fit), held) < _loss(plain, held) for fit, held in ((one, other), (other, one)))
    platt = _platt(one + other)
    return platt if helps and platt.slope > 0 else plain


def _platt(weights: np.ndarray) -> Calibration:
    labels, bins = weights.nonzero()
    fitted = LogisticRegression(C=100).fit(_LOGITS[bins, None], labels, weights[labels, bins])
    return Calibration(slope=fitted.coef_[0, 0], intercept=fitted.intercept_[0])


def _loss(calibration: Calibration, weights: np.ndarray) -> float:
    logits = calibration.apply(_LOGITS)
    return float(weights[0] @ np.logaddexp(0, logits) + weights[1] @ np.logaddexp(0, -logits))
