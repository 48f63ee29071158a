"""A model as a few files in memory, the form in which it travels to the registry and to executors."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, Self

import numpy as np

from intentcast.config.recipe import UserCode
from intentcast.locations import AnyPath, make_folder, names_in
from intentcast.models.encoding import Encoding
from intentcast.models.inputs.raw import Examples
from intentcast.models.onnx_network import convert, onnx_file_of
from intentcast.models.predictor import ENCODING_FILE, Predictor
from intentcast.models.published import published
from intentcast.models.rule import Rule


class Model(Protocol):
    def predict(self, examples: Examples) -> np.ndarray:
        """Return the probability of a positive label for each raw example."""

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Bundle:
    """The name and content of each of a model's files. It is hashable, so that opening it can be cached."""

    files: tuple[tuple[str, bytes], ...]

    @classmethod
    def of(cls, model: Model) -> Self:
        """Return the files that `model` saves."""
        with TemporaryDirectory() as folder:
            model.save(Path(folder))
            return cls.read(Path(folder))

    @classmethod
    def read(cls, folder: AnyPath) -> Self:
        """Return the files in `folder`."""
        return cls(tuple((name, (folder / name).read_bytes()) for name in names_in(folder)))

    @property
    def user_code(self) -> UserCode:
        """The user's modules that the model was trained with. Reading them runs nothing."""
        encoding = self.file(ENCODING_FILE)
        return Encoding.model_validate_json(encoding).user_code if encoding else UserCode()

    def file(self, name: str) -> bytes | None:
        """Return the content of the named file, if the bundle has it."""
        return dict(self.files).get(name)

    def with_file(self, name: str, text: str) -> "Bundle":
        """Return this bundle with one more file."""
        return Bundle((*self.files, (name, text.encode())))

    def write(self, folder: AnyPath) -> None:
        """Write the files to `folder`, which is created if it is missing."""
        make_folder(folder)
        for name, content in self.files:
            (folder / name).write_bytes(content)


@lru_cache(maxsize=32)
def open_bundle(bundle: Bundle) -> Model:
    """Return the model in `bundle`. The result is cached, so an executor loads it once for all of its tasks."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        bundle.write(folder)
        if (folder / "rule.json").exists():
            return Rule.load(folder)
        if (folder / "baseline.json").exists():
            return published("baseline").load(folder)
        return Predictor.load(folder)


@lru_cache(maxsize=32)
def with_onnx(bundle: Bundle) -> Bundle:
    """Return the bundle with an ONNX file beside each Keras network. TensorFlow is loaded only if one is missing."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        bundle.write(folder)
        for network in folder.glob("*.keras"):
            if not onnx_file_of(network).exists():
                convert(network, onnx_file_of(network))
        return Bundle.read(folder)


def for_executors(bundle: Bundle) -> Bundle:
    """Return the same model with its networks in ONNX alone, which opens without TensorFlow."""
    return Bundle(tuple(file for file in with_onnx(bundle).files if not file[0].endswith(".keras")))
