"""Fits LightGBM on the same batches as the networks. It holds them in memory, which `most_examples` bounds."""

import lightgbm
import numpy as np

from intentcast.config.recipe import Recipe
from intentcast.models.feed import Feed
from intentcast.models.predictor import Trees

_ROUNDS_AN_EPOCH = 50


def fit_trees(recipe: Recipe, train: Feed, validation: Feed) -> tuple[Trees, dict[str, list[float]]]:
    """The trees at their best round, and the validation loss along the way."""
    losses: dict[str, dict[str, list[float]]] = {}
    rows = _dataset(train)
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
        [_dataset(validation, rows)],
        callbacks=[lightgbm.early_stopping(_ROUNDS_AN_EPOCH, verbose=False), lightgbm.record_evaluation(losses)],
    )
    return Trees(booster), {"val_loss": losses["valid_0"]["binary_logloss"][::10]}


def _dataset(feed: Feed, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
    parts = [(Trees.columns(batch), batch["label"], batch["weight"]) for batch in feed]
    columns, labels, weights = zip(*parts, strict=True)
    # LightGBM takes the batches as they are. Joining them would hold every example twice.
    return lightgbm.Dataset(list(columns), np.concatenate(labels), reference, np.concatenate(weights))
