"""Packages a model as an MLflow pyfunc over raw examples."""

from collections.abc import Mapping
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
import pyarrow as pa
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array

from intentcast.models.bundle import Bundle
from intentcast.packaging import package_folder
from intentcast.schemas import FEATURES
from intentcast.tracking import pyfunc as loader

BUNDLE_FOLDER, MODEL_FILE = "data/bundle", "MLmodel"
_NEEDS = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "scipy", "keras", "tensorflow", "lightgbm", "cloudpickle")


def save_pyfunc(bundle: Bundle, folder: Path, tags: Mapping[str, str] | None = None) -> None:
    """Write `bundle` to `folder` as an MLflow model, with its signature, requirements and tags, and this package."""
    with TemporaryDirectory() as scratch:
        bundle.write(Path(scratch, "bundle"))
        # The package is copied into the model. As a requirement, its name would be looked up on a public index.
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=loader.__name__,
            data_path=str(Path(scratch, "bundle")),
            code_paths=[str(package_folder())],
            signature=ModelSignature(
                Schema([ColSpec(_mlflow_type(field.type), field.name) for field in FEATURES]),
                Schema([ColSpec(DataType.double, "probability")]),
            ),
            pip_requirements=_requirements(bundle),
            metadata=dict(tags or {}),
        )


def saved_tags(model_file: Path) -> dict[str, str]:
    """Return the tags that `save_pyfunc` wrote into a model's `MODEL_FILE`."""
    return Model.load(model_file).metadata or {}


def _requirements(bundle: Bundle) -> list[str]:
    """Return the pinned packages that scoring needs, including the libraries that the user's code imports."""
    libraries = bundle.user_code.libraries
    installed = packages_distributions() if libraries else {}
    names = dict.fromkeys([*_NEEDS, *(name for library in libraries for name in installed.get(library, ()))])
    return [f"{name}=={version(name)}" for name in names]


def _mlflow_type(kind: pa.DataType) -> Array | DataType:
    if pa.types.is_list(kind):
        return Array(_mlflow_type(kind.value_type))
    return DataType.string if pa.types.is_string(kind) else DataType.double
