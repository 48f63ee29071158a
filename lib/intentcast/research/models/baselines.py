"""Two baselines that ignore the features: the majority class, and a random guess at the base rate."""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from intentcast.models.inputs.raw import Examples, column, hash_uniform


class Baseline(BaseModel):
    model: str
    base_rate: float

    def predict(self, examples: Examples) -> np.ndarray:
        """Return 0 or 1 for each example. The random guess is a hash of the example, so it is repeatable."""
        if self.model == "most_frequent":
            return np.full(len(examples), float(self.base_rate > 0.5))
        draws = hash_uniform(
            *(column(examples, name) for name in ("clock", "events", "seconds_since_event", "seconds_since_first"))
        )
        return (draws < self.base_rate).astype(float)

    def save(self, folder: Path) -> None:
        (folder / "baseline.json").write_text(self.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "baseline.json").read_text())
