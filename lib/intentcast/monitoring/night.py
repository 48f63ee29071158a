"""The record that a night stores for later reports. It holds aggregates, so that they need not reread its tables."""

import json
from collections.abc import Iterable
from datetime import date, timedelta

from pydantic import BaseModel

from intentcast.models.bundle import Bundle
from intentcast.segments.sizes import Size
from intentcast.storage.warehouse import Warehouse

NIGHTS, ALARMS = "_nights", "_alarms.json"
_TRAINING_PROFILE = "training_profile.json"

Profile = dict[str, dict[int, int]]
"""For each input and for the scores, how many people fell in each bin."""


class ServedModel(BaseModel):
    """The `visitor` model that scored one outcome on one night, with the histograms that drift is computed from."""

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


class Alarms(BaseModel):
    """The reasons to retrain as of the latest night, and the visitor model that served it. Both are by outcome."""

    day: date = date.min
    versions: dict[str, int] = {}
    reasons: dict[str, list[str]] = {}


def night_file(day: date) -> str:
    """Return the path of a night's record, relative to the warehouse."""
    return f"{NIGHTS}/{day}.json"


def latest_level(warehouse: Warehouse, outcome: str, version: int, day: date) -> float:
    """Return the level of the last night, in the week up to `day`, that this visitor version scored, or else 1."""
    for back in range(7):
        served = warehouse.record(night_file(day - timedelta(days=back)), Night).served.get(outcome)
        if served and served.version == version:
            return served.level
    return 1.0


def suppression_lists(nights: Iterable[Night]) -> list[str]:
    """Return the segments that were suppression lists when last published, even if no longer in the settings."""
    uses = {name: name in night.suppressed for night in nights for name in night.sizes}
    return sorted(name for name, is_suppressed in uses.items() if is_suppressed)
