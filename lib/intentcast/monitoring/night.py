"""The record that a night stores for later reports. It holds aggregates, so that they need not reread its tables."""

import json
from collections.abc import Iterable
from datetime import date, timedelta

from pydantic import BaseModel

from intentcast.models.bundle import Bundle
from intentcast.schemas import Target
from intentcast.segments.sizes import Size
from intentcast.storage.warehouse import Warehouse

NIGHTS = "_nights"
_TRAINING_PROFILE = "training_profile.json"
_USUAL_LEVELS = (0.9, 1.1)

Profile = dict[str, dict[int, int]]
"""For each input and for the scores, how many people fell in each bin."""


class ServedModel(BaseModel):
    """The model that scored one outcome's target on one night, with the histograms that drift is computed from."""

    target: Target = Target.VISITOR
    version: int
    model: str
    last_day: date | None = None
    tested_auc: float | None = None
    tested_auc_low: float | None = None
    level: float = 1.0
    """The correction of that night's probabilities. The profile is of the uncorrected ones."""
    profile: Profile = {}
    training_profile: Profile = {}
    """It is empty for a version that was registered without one."""

    @property
    def is_corrected(self) -> bool:
        """Whether the level is far enough from 1 to be worth showing."""
        return not _USUAL_LEVELS[0] <= self.level <= _USUAL_LEVELS[1]

    @staticmethod
    def training_profile_in(bundle: Bundle) -> Profile:
        """Return the training profile among a model's files, or an empty one."""
        return json.loads(bundle.file(_TRAINING_PROFILE) or "{}")


def with_training_profile(bundle: Bundle, profile: Profile) -> Bundle:
    """Return `bundle` with the training profile added to its files, so that it is loaded with the model."""
    return bundle.with_file(_TRAINING_PROFILE, json.dumps(profile))


class Night(BaseModel):
    """One night's arm assignment, suppression lists, segment sizes and serving models."""

    split: str = ""
    suppressed: list[str] = []
    sizes: dict[str, Size] = {}
    served: dict[str, ServedModel] = {}
    """By `model_key`. A target that was switched off or skipped is missing."""


def model_key(outcome: str, target: Target = Target.VISITOR) -> str:
    """Return the name under which records keep an outcome's target: `purchase` for `visitor`, or `purchase/churn`."""
    return outcome if target is Target.VISITOR else f"{outcome}/{target}"


def night_file(day: date) -> str:
    """Return the path of a night's record, relative to the warehouse."""
    return f"{NIGHTS}/{day}.json"


def latest_level(warehouse: Warehouse, outcome: str, version: int, day: date) -> float:
    """Return the level of the last night, in the week up to `day`, that this visitor version scored, or else 1."""
    for back in range(7):
        served = warehouse.record(night_file(day - timedelta(days=back)), Night).served.get(model_key(outcome))
        if served and served.version == version:
            return served.level
    return 1.0


def suppression_lists(nights: Iterable[Night]) -> list[str]:
    """Return the segments that were suppression lists when last published, even if no longer in the settings."""
    uses = {name: name in night.suppressed for night in nights for name in night.sizes}
    return sorted(name for name, is_suppressed in uses.items() if is_suppressed)
