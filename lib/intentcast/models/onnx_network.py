"""Converts a Keras network to ONNX and runs it with ONNX Runtime, so that executors need no TensorFlow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from intentcast.models.encoding import Arrays

_TOLERANCE = 1e-4
"""The most that a converted network's logit may differ from the original's."""


@dataclass(frozen=True)
class OnnxNetwork:
    """A network in ONNX Runtime, as a member of a `Predictor`."""

    session: Any
    content: bytes

    def logits(self, inputs: Arrays) -> np.ndarray:
        return self.session.run(None, {one.name: inputs[one.name] for one in self.session.get_inputs()})[0][:, 0]

    def save(self, stem: Path) -> None:
        onnx_file_of(stem).write_bytes(self.content)

    @classmethod
    def load(cls, path: Path) -> Self:
        import onnxruntime

        # Spark gives each task one core.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        content = path.read_bytes()
        return cls(onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"]), content)


def onnx_file_of(member: Path) -> Path:
    """Return the path of the ONNX file that goes with a model's member, such as `member-0.keras`."""
    return member.with_name(f"onnx-{member.stem}.onnx")


def convert(keras_file: Path, onnx_file: Path) -> None:
    """Write the network in `keras_file` to `onnx_file`, and check that both give the same logits."""
    import keras

    # A GPU multiplies in lower precision, and ONNX has no counterpart of cuDNN's LSTM.
    with keras.device("cpu"):
        model = keras.saving.load_model(keras_file, compile=False)
        for layer in model.layers:
            both_ways = isinstance(layer, keras.layers.Bidirectional)
            for part in (layer.forward_layer, layer.backward_layer) if both_ways else (layer,):
                if isinstance(part, keras.layers.LSTM):
                    part.use_cudnn = False
        specs = {
            name: keras.InputSpec(dtype=one.dtype, shape=one.shape, name=name) for name, one in model.input.items()
        }
        model.export(onnx_file, format="onnx", verbose=False, input_signature=[specs])
        probe = _probe(specs)
        expected = np.asarray(model(probe))[:, 0]

    found = OnnxNetwork.load(onnx_file).logits(probe)
    if not np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True):
        difference = np.abs(found - expected).max()
        raise RuntimeError(f"The network's logits differ by {difference:.2g} after its conversion to ONNX.")


def _probe(specs: dict[str, Any]) -> Arrays:
    """Return random inputs for sequences of 1 to 8 steps. Every vocabulary has the code 1, and 0 is padding."""
    random, most_steps = np.random.default_rng(0), 8
    is_step = np.tri(most_steps)[..., None]
    inputs = {}
    for name, spec in specs.items():
        shape = [size or most_steps for size in spec.shape[:-1]] + [spec.shape[-1]]
        values = random.random(shape) if "float" in spec.dtype else np.ones(shape)
        inputs[name] = (values * is_step if len(shape) == 3 else values).astype(spec.dtype)
    return inputs
