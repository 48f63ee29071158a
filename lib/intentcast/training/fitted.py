"""The result of a fit, and how to get one from another machine."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

from pydantic import BaseModel

from intentcast.errors import UserError
from intentcast.locations import AnyPath, delete_file, delete_folder, uri_of
from intentcast.models.bundle import Bundle, Model, open_bundle
from intentcast.training.prepared import Prepared

_MODEL, _METRICS = "model", "fitted.json"


class _FitMetrics(BaseModel, ser_json_inf_nan="constants"):
    validation_auc: float
    curves: dict[str, list[float]]
    seconds: float
    device: str


@dataclass(frozen=True)
class Fitted:
    """A model, the settings and encoding that it was fitted with, and the metrics of its training."""

    model: Model
    prepared: Prepared
    validation_auc: float = 0.5
    curves: dict[str, list[float]] = field(default_factory=dict)
    seconds: float = 0
    device: str = "CPU"

    def save(self, folder: AnyPath) -> None:
        """Write the model and its metrics to the prepared `folder`, replacing those of any earlier fit."""
        delete_folder(folder / _MODEL)
        Bundle.of(self.model).write(folder / _MODEL)
        (folder / _METRICS).write_text(_FitMetrics.model_validate(self, from_attributes=True).model_dump_json())

    @classmethod
    def load(cls, folder: AnyPath) -> Self:
        """Return the fit that `save` wrote to `folder`."""
        metrics = _FitMetrics.model_validate_json((folder / _METRICS).read_bytes())
        return cls(open_bundle(Bundle.read(folder / _MODEL)), Prepared.load(folder), **metrics.model_dump())


def fit_elsewhere(command: Sequence[str], folder: AnyPath, progress: Callable[[str], None]) -> Fitted:
    """Run `command` and return its fit. It must call `intentcast fit` on a machine that can reach `folder`."""
    delete_file(folder / _METRICS)
    try:
        with subprocess.Popen(
            [*command, uri_of(folder)], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ) as child:
            for line in child.stdout or ():
                progress(line.strip())
    except OSError as error:
        raise UserError(f"Cannot run {command[0]}: {error.strerror}.\nCheck command under [fitting].") from error
    if child.returncode or not (folder / _METRICS).exists():
        raise UserError(
            f"{command[0]} ended with exit code {child.returncode} and no model. Its errors are in the run's log.\n"
            "Check that command under [fitting] ends in `intentcast fit`, and that its machine reaches the warehouse."
        )
    return Fitted.load(folder)
