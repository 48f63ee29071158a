"""Fits the user's scikit-learn style estimator on the same batches as the built-in models."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from intentcast.models.feed import Feed
from intentcast.models.user_code.estimator import Estimator, calling_estimator, new_estimator
from intentcast.training.prepared import Prepared

_ROWS_FOR_THE_SCALE = 10_000


def fit_estimator(prepared: Prepared, train: Feed) -> Estimator:
    """Return the estimator that the recipe names, fitted on all of `train` as one matrix in memory."""
    recipe = prepared.recipe
    estimator = new_estimator(recipe, prepared.encoding.user_code)
    # Each copy of a shuffling feed gives the same order, which keeps rows and labels together from pass to pass.
    pairs = [(batch["label"], batch["weight"]) for batch in deepcopy(train)]
    labels, weights = (np.concatenate(arrays).astype(np.float64) for arrays in zip(*pairs, strict=True))

    if keyword := _weight_keyword(estimator):
        copies, offset, options = np.ones(len(labels), int), 0.0, {keyword: weights}
    else:
        copies, options = _resampled_copies(labels, weights), {}
        # Each class keeps its number of rows, so the odds that the estimator sees lack the ratio of the mean weights.
        offset = float(np.log(weights[labels == 1].mean() / weights[labels == 0].mean()))
    columns = _matrix(deepcopy(train), copies)
    with calling_estimator(f'Fitting "{recipe.model}"', "Check it, its [training.parameters], and most_examples."):
        estimator.fit(columns, np.repeat(labels, copies).astype(int), **options)

    if hasattr(estimator, "predict_proba"):
        return Estimator(recipe.model, estimator, offset=offset)
    # A margin has no unit, and the calibration that follows tells logits apart only between -20 and 20.
    margins = Estimator(recipe.model, estimator).outputs(columns[:_ROWS_FOR_THE_SCALE])
    scale = 1 / float(margins.std() or 1)
    return Estimator(recipe.model, estimator, scale, -scale * float(margins.mean()))


def _weight_keyword(estimator: Any) -> str | None:
    """Return the argument of `fit` that takes sample weights, or None if the estimator is not known to use them."""
    if not isinstance(estimator, Pipeline):
        return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
    name, last = estimator.steps[-1]
    # With metadata routing, a pipeline refuses arguments that are addressed to a step.
    inner = None if get_config()["enable_metadata_routing"] else _weight_keyword(last)
    return inner and f"{name}__{inner}"


def _resampled_copies(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return how often to repeat each row, by systematic resampling in proportion to weight within each class."""
    copies = np.zeros(len(labels), int)
    for rows in (labels == 0, labels == 1):
        copies[rows] = np.diff(np.rint(np.cumsum(weights[rows] / weights[rows].mean())), prepend=0)
    return copies


def _matrix(feed: Feed, copies: np.ndarray) -> np.ndarray:
    """Return `X`, with each row of the feed `copies` times. It is filled in place, so that no row is held twice."""
    matrix, read, written = np.empty((0, 0), np.float32), 0, 0
    for columns in map(Estimator.columns, feed):
        if not read:
            matrix = np.empty((copies.sum(), columns.shape[1]), np.float32)
        rows = np.repeat(columns, copies[read : read + len(columns)], axis=0)
        matrix[written : written + len(rows)] = rows
        read, written = read + len(columns), written + len(rows)
    return matrix
