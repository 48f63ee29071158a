"""The stage of training that needs no Spark: from a prepared folder to a calibrated model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from intentcast.models.baselines import Baseline
from intentcast.models.calibration import Calibration
from intentcast.models.feed import Feed
from intentcast.models.kinds import KINDS, TREES
from intentcast.models.predictor import Network, Predictor, Trees
from intentcast.training.devices import claim_gpus, described
from intentcast.training.fit_network import fit_network
from intentcast.training.fit_trees import fit_trees
from intentcast.training.fitted import Fitted
from intentcast.training.platt import Tally, calibrate
from intentcast.training.prepared import TRAIN, VALIDATION, Prepared


def fit(folder: Path, progress: Callable[[str], None] = lambda detail: None, devices: Sequence[str] = ()) -> Fitted:
    """On these of TensorFlow's devices, or else on all its GPUs."""
    prepared, began = Prepared.load(folder), time.monotonic()
    recipe, devices = prepared.recipe, devices or claim_gpus()
    if not KINDS[recipe.model].members:
        return Fitted(Baseline(model=recipe.model, base_rate=prepared.base_rate), prepared)

    validation = Feed(folder / VALIDATION)
    members: list[Network | Trees] = []
    curves: dict[str, list[float]] = {}
    for name in KINDS[recipe.model].members:
        train = Feed(folder / TRAIN, recipe.seed)
        if name == TREES:
            progress("Growing trees")
        member, history = (
            fit_trees(recipe, train, validation)
            if name == TREES
            else fit_network(name, prepared, train, validation, progress, devices)
        )
        members.append(member)
        curves |= {f"{name}_{key}": curve for key, curve in history.items()}
    seconds = time.monotonic() - began

    predictor, tally = (
        Predictor(members, list(KINDS[recipe.model].members.values()), prepared.encoding, Calibration()),
        Tally(),
    )
    for batch in validation:
        # Taking the enrichment out of the buyers' weight makes the probabilities true again.
        weights = batch["weight"] * np.where(batch["label"], 1, prepared.enrichment)
        tally.add(predictor.logits(batch), batch["label"], weights, batch["half"])
    calibrated = replace(predictor, calibration=calibrate(tally, -float(np.log(prepared.enrichment))))
    return Fitted(calibrated, prepared, tally.auc, curves, seconds, described(devices))
