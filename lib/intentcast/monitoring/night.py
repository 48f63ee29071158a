"""What a night leaves for later reports: counts alone, so that none has to read its tables again."""

import json
from collections.abc import Iterable
from datetime import date

from pydantic import BaseModel

from intentcast.models.bundle import Bundle
from intentcast.segments.sizes import Size

NIGHTS = "_nights"
_TRAINING_PROFILE = "training_profile.json"

Profile = dict[str, dict[int, int]]
"""For each input and for the scores, how many people fell in each bin."""


class Served(BaseModel):
    """The `visitor` model of one outcome."""

    version: int
    model: str
    last_day: date | None = None
    tested_auc: float | None = None
    tested_auc_low: float | None = None
    profile: Profile = {}
    training_profile: Profile = {}
    """Empty for a version that was registered without one."""

    @staticmethod
    def training_profile_in(bundle: Bundle) -> Profile:
        return json.loads(dict(bundle.files).get(_TRAINING_PROFILE, b"{}"))


def with_training_profile(bundle: Bundle, profile: Profile) -> Bundle:
    """The profile travels among the model's files, so a night gets it with the model."""
    return Bundle((*bundle.files, (_TRAINING_PROFILE, json.dumps(profile).encode())))


class Night(BaseModel):
    split: str = ""
    suppressed: list[str] = []
    sizes: dict[str, Size] = {}
    served: dict[str, Served] = {}


def night_file(day: date) -> str:
    return f"{NIGHTS}/{day}.json"


def left_alone(nights: Iterable[Night]) -> list[str]:
    """The segments that were lists to leave alone when last published. The settings may have lost them since."""
    uses = {name: name in night.suppressed for night in nights for name in night.sizes}
    return sorted(name for name, is_suppressed in uses.items() if is_suppressed)
