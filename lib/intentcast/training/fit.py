"""The stage of training that needs no Spark: from a prepared folder to a calibrated model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from intentcast.locations import AnyPath
from intentcast.models.calibration import Calibration
from intentcast.models.feed import Feed
from intentcast.models.kinds import ESTIMATOR, KINDS, TREES
from intentcast.models.predictor import Member, Predictor
from intentcast.models.published import published
from intentcast.training.fit_estimator import fit_estimator
from intentcast.training.fit_trees import fit_trees
from intentcast.training.fitted import Fitted
from intentcast.training.platt import LogitHistogram, calibrate
from intentcast.training.prepared import TRAIN, VALIDATION, Prepared


def fit(folder: AnyPath, progress: Callable[[str], None] = lambda detail: None, devices: Sequence[str] = ()) -> Fitted:
    """Return the calibrated model for a prepared `folder`. Networks are fitted on `devices`, or else on all GPUs."""
    prepared, began = Prepared.load(folder), time.monotonic()
    recipe, shares = prepared.recipe, KINDS[prepared.recipe.model].members
    if not shares:
        return Fitted(published("baseline")(model=recipe.model, base_rate=prepared.base_rate), prepared)

    validation, device = Feed(folder / VALIDATION), "CPU"
    members: dict[str, Member] = {}
    histories: dict[str, dict[str, list[float]]] = {}
    if ESTIMATOR in shares:
        progress(f"Fitting {recipe.model}")
        members[ESTIMATOR], histories[ESTIMATOR] = fit_estimator(prepared, Feed(folder / TRAIN, recipe.seed)), {}
    if TREES in shares:
        progress("Growing trees")
        members[TREES], histories[TREES] = fit_trees(recipe, Feed(folder / TRAIN, recipe.seed), validation)
    for name in [name for name in shares if name not in members]:
        # TensorFlow takes seconds and much memory to import, and only networks need it.
        from intentcast.training.devices import claim_gpus, described
        from intentcast.training.fit_network import fit_network

        devices, train = devices or claim_gpus(), Feed(folder / TRAIN, recipe.seed)
        members[name], histories[name] = fit_network(name, prepared, train, validation, progress, devices)
        device = described(devices)
    curves = {f"{name}_{key}": curve for name in shares for key, curve in histories[name].items()}
    seconds = time.monotonic() - began

    predictor = Predictor([members[name] for name in shares], list(shares.values()), prepared.encoding, Calibration())
    histogram = LogitHistogram()
    for batch in validation:
        # Multiplying the weights of non-buyers by the enrichment restores the true class balance.
        weights = batch["weight"] * np.where(batch["label"], 1, prepared.enrichment)
        histogram.add(predictor.logits(batch), batch["label"], weights, batch["half"])
    calibrated = replace(predictor, calibration=calibrate(histogram, -float(np.log(prepared.enrichment))))
    return Fitted(calibrated, prepared, histogram.auc, curves, seconds, device)
