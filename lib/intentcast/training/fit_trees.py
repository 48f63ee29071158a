"""Fits LightGBM on the same batches as the networks. After the first examples, it holds only binned values."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any

import lightgbm
import numpy as np

from intentcast.config.recipe import Recipe
from intentcast.models.feed import Feed
from intentcast.models.predictor import Trees

_ROUNDS_AN_EPOCH = 50
# This many examples set the bin edges, since LightGBM's own sampling of a stream takes four times the memory.
_MOST_HELD = 250_000


def fit_trees(recipe: Recipe, train: Feed, validation: Feed) -> tuple[Trees, dict[str, list[float]]]:
    """Return the trees at their best boosting round, and the validation loss at every tenth round."""
    losses: dict[str, dict[str, list[float]]] = {}
    settings = {
        "objective": "binary",
        "num_leaves": recipe.leaves,
        "min_data_in_leaf": recipe.leaf_examples,
        "feature_fraction": recipe.column_share,
        "learning_rate": recipe.shrinkage,
        "lambda_l2": recipe.leaf_penalty,
        "extra_trees": recipe.random_splits,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "seed": recipe.seed,
        "deterministic": True,
        "force_row_wise": True,
        "verbose": -1,
    }
    rows = binned(train, settings)
    booster = lightgbm.train(
        settings,
        rows,
        recipe.epochs * _ROUNDS_AN_EPOCH,
        [_streamed(validation, rows, settings)],
        callbacks=[lightgbm.early_stopping(_ROUNDS_AN_EPOCH, verbose=False), lightgbm.record_evaluation(losses)],
    )
    return Trees(booster), {"val_loss": losses["valid_0"]["binary_logloss"][::10]}


def binned(feed: Feed, settings: dict[str, Any], most_held: int = _MOST_HELD) -> lightgbm.Dataset:
    """Return `feed` as a LightGBM dataset. The first `most_held` examples set the bins, and the rest are streamed."""
    # Each copy of a shuffling feed gives the same order, which keeps rows and labels together from pass to pass.
    held = int(np.searchsorted(np.cumsum([block.examples for block in deepcopy(feed).blocks()]), most_held)) + 1
    parts = [(Trees.columns(batch), batch["label"], batch["weight"]) for batch in islice(deepcopy(feed), held)]
    columns, labels, weights = zip(*parts, strict=True)
    # LightGBM takes the batches as they are. Joining them would hold every example twice.
    first = lightgbm.Dataset(list(columns), np.concatenate(labels), weight=np.concatenate(weights), params=settings)
    return first if held >= len(feed) else _streamed(feed, first, settings)


def _streamed(feed: Feed, bins: lightgbm.Dataset, settings: dict[str, Any]) -> lightgbm.Dataset:
    pairs = [(batch["label"], batch["weight"]) for batch in deepcopy(feed)]
    labels, weights = zip(*pairs, strict=True)
    columns = map(Trees.columns, deepcopy(feed))
    batches: list[lightgbm.Sequence] = [_NextBatch(columns, len(one)) for one in labels]
    return lightgbm.Dataset(batches, np.concatenate(labels), bins, np.concatenate(weights), params=settings)


class _NextBatch(lightgbm.Sequence):
    """Given the bins, LightGBM reads each of its sequences once, in order, in slices of `batch_size`."""

    def __init__(self, batches: Iterator[np.ndarray], size: int) -> None:
        self._batches, self.batch_size = batches, size

    def __len__(self) -> int:
        return self.batch_size

    def __getitem__(self, rows: int | slice | list[int]) -> np.ndarray:
        assert rows == slice(0, self.batch_size)
        return next(self._batches)
