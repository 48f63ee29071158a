"""A trained model with all that it needs to score raw examples: networks, trees or the user's estimator."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import expit

from intentcast.models.calibration import Calibration
from intentcast.models.encoding import Arrays, Encoding, batches_by_length, encode
from intentcast.models.inputs.raw import Examples
from intentcast.models.kinds import TREE_INPUTS
from intentcast.models.onnx_network import OnnxNetwork, onnx_file_of
from intentcast.models.user_code.estimator import Estimator

ENCODING_FILE = "encoding.json"
_BATCH = 1024


@dataclass(frozen=True)
class Network:
    """A Keras network, as a member of a `Predictor`."""

    model: Any

    def logits(self, inputs: Arrays) -> np.ndarray:
        return self.model.predict_on_batch({name: inputs[name] for name in self.model.input})[:, 0]

    def save(self, stem: Path) -> None:
        self.model.save(stem.with_suffix(".keras"))

    @classmethod
    def load(cls, path: Path) -> Self:
        # Each library is loaded only by a model that needs it. TensorFlow takes seconds.
        import keras

        return cls(keras.saving.load_model(path, compile=False))


@dataclass(frozen=True)
class Trees:
    """A LightGBM booster, as a member of a `Predictor`."""

    booster: Any

    @staticmethod
    def columns(inputs: Arrays) -> np.ndarray:
        """Return the tabular inputs side by side, as `(examples, columns)`."""
        return np.hstack([inputs[name] for name in TREE_INPUTS], dtype=np.float32)

    def logits(self, inputs: Arrays) -> np.ndarray:
        return self.booster.predict(self.columns(inputs), raw_score=True, num_threads=1)

    def save(self, stem: Path) -> None:
        stem.with_suffix(".trees").write_text(self.booster.model_to_string())

    @classmethod
    def load(cls, path: Path) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=path.read_text()))


Member = Network | OnnxNetwork | Trees | Estimator


@dataclass(frozen=True)
class Predictor:
    """An ensemble: it encodes raw examples, averages its members' logits, and calibrates the result."""

    members: Sequence[Member]
    weights: list[float]
    encoding: Encoding
    calibration: Calibration

    def logits(self, inputs: Arrays) -> np.ndarray:
        """Return the weighted mean of the members' logits for one encoded batch, before calibration."""
        return np.average([member.logits(inputs) for member in self.members], axis=0, weights=self.weights)

    def predict(self, examples: Examples) -> np.ndarray:
        """Return the calibrated probability for each raw example."""
        logits = np.empty(len(examples))
        if len(examples):
            for rows, inputs in batches_by_length(encode(examples, self.encoding), _BATCH):
                logits[rows] = self.logits(inputs)
        return expit(self.calibration.apply(logits))

    def save(self, folder: Path) -> None:
        """Write the members, their weights, the encoding and the calibration to `folder`."""
        for place, member in enumerate(self.members):
            member.save(folder / f"member-{place}")
        (folder / "weights.json").write_text(json.dumps(self.weights))
        (folder / ENCODING_FILE).write_text(self.encoding.model_dump_json(), encoding="utf-8")
        (folder / "calibration.json").write_text(self.calibration.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Return the model that `save` wrote to `folder`."""
        weights = json.loads((folder / "weights.json").read_text())
        encoding = Encoding.model_validate_json((folder / ENCODING_FILE).read_bytes())
        return cls(
            [_load_member(folder / f"member-{place}", encoding) for place in range(len(weights))],
            weights,
            encoding,
            Calibration.model_validate_json((folder / "calibration.json").read_bytes()),
        )


def _load_member(stem: Path, encoding: Encoding) -> Member:
    if (estimator := stem.with_suffix(".pickle")).exists():
        return Estimator.load(estimator, encoding.user_code)
    if (trees := stem.with_suffix(".trees")).exists():
        return Trees.load(trees)
    if (network := stem.with_suffix(".keras")).exists():
        return Network.load(network)
    return OnnxNetwork.load(onnx_file_of(stem))
