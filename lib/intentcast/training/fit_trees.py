"""Fits LightGBM on the same batches as the networks. Of each number it keeps only the bin, in a byte or less."""

from copy import deepcopy

import lightgbm
import numpy as np

from intentcast.config.recipe import Recipe
from intentcast.models.feed import Feed
from intentcast.models.predictor import Trees

_ROUNDS_AN_EPOCH = 50


def fit_trees(recipe: Recipe, train: Feed, validation: Feed) -> tuple[Trees, dict[str, list[float]]]:
    """The trees at their best round, and the validation loss along the way."""
    losses: dict[str, dict[str, list[float]]] = {}
    rows = streamed(train)
    booster = lightgbm.train(
        {
            "objective": "binary",
            "num_leaves": recipe.leaves,
            "min_data_in_leaf": recipe.leaf_examples,
            "feature_fraction": recipe.column_share,
            "learning_rate": recipe.shrinkage,
            "lambda_l2": recipe.leaf_penalty,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "seed": recipe.seed,
            "deterministic": True,
            "force_row_wise": True,
            "verbose": -1,
        },
        rows,
        recipe.epochs * _ROUNDS_AN_EPOCH,
        [streamed(validation, rows)],
        callbacks=[lightgbm.early_stopping(_ROUNDS_AN_EPOCH, verbose=False), lightgbm.record_evaluation(losses)],
    )
    return Trees(booster), {"val_loss": losses["valid_0"]["binary_logloss"][::10]}


def streamed(feed: Feed, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
    # Each copy of a shuffling feed gives the same order, which keeps rows and labels together.
    answers = [(batch["label"], batch["weight"]) for batch in deepcopy(feed)]
    labels, weights = map(np.concatenate, zip(*answers, strict=True))
    return lightgbm.Dataset(_Rows(feed, len(labels)), labels, reference, weights)


class _Rows(lightgbm.Sequence):
    """LightGBM goes through these twice from first to last: for a sample to place its bins, and to fill them."""

    def __init__(self, feed: Feed, length: int) -> None:
        self._feed, self._length = feed, length
        self._start = self._end = length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: int | slice | list[int]) -> np.ndarray:
        assert not isinstance(rows, list)
        if not isinstance(rows, slice):
            return self._from(rows)[0].astype(float)
        parts, place = [], rows.start
        while place < rows.stop:
            parts.append(self._from(place)[: rows.stop - place])
            place += len(parts[-1])
        return np.concatenate(parts)

    def _from(self, row: int) -> np.ndarray:
        """This row and the rest of its batch."""
        if row < self._start:
            self._batches, self._end = iter(deepcopy(self._feed)), 0
        while row >= self._end:
            self._held = Trees.columns(next(self._batches))
            self._start, self._end = self._end, self._end + len(self._held)
        return self._held[row - self._start :]
