"""A fitted model with what is known of its fitting, and having another machine fit it."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from intentcast.errors import UserError
from intentcast.models.bundle import Bundle, Model, open_bundle
from intentcast.training.prepared import Prepared

_MODEL, _FACTS = "model", "fitted.json"


class _Facts(BaseModel, ser_json_inf_nan="constants"):
    validation_auc: float
    curves: dict[str, list[float]]
    seconds: float
    device: str


@dataclass(frozen=True)
class Fitted:
    model: Model
    prepared: Prepared
    validation_auc: float = 0.5
    curves: dict[str, list[float]] = field(default_factory=dict)
    seconds: float = 0
    device: str = "CPU"

    def save(self, folder: Path) -> None:
        """Into the prepared folder, in place of an earlier fit."""
        for path in folder.glob(f"{_MODEL}/*"):
            path.unlink()
        Bundle.of(self.model).write(folder / _MODEL)
        (folder / _FACTS).write_text(_Facts.model_validate(self, from_attributes=True).model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = _Facts.model_validate_json((folder / _FACTS).read_bytes())
        return cls(open_bundle(Bundle.read(folder / _MODEL)), Prepared.load(folder), **facts.model_dump())


def fit_elsewhere(command: Sequence[str], folder: Path, progress: Callable[[str], None]) -> Fitted:
    """`command` leads to `intentcast fit` on a machine that has the folder at the same path."""
    (folder / _FACTS).unlink(missing_ok=True)
    try:
        with subprocess.Popen(
            [*command, str(folder)], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ) as child:
            for line in child.stdout or ():
                progress(line.strip())
    except OSError as error:
        raise UserError(f"Cannot run {command[0]}: {error.strerror}.\nCheck command under [fitting].") from error
    if child.returncode or not (folder / _FACTS).exists():
        raise UserError(
            f"{command[0]} ended with exit code {child.returncode} and no model. Its errors are in the run's log.\n"
            "Check that command under [fitting] ends in `intentcast fit`, and that its machine mounts the warehouse."
        )
    return Fitted.load(folder)
