"""What a night leaves for later reports: counts alone, so that none has to read its tables again."""

from collections.abc import Iterable
from datetime import date

from pydantic import BaseModel

from intentcast.audiences.sizes import Size

NIGHTS = "_nights"

Profile = dict[str, dict[int, int]]
"""For each input and for the scores, how many people fell in each bin."""


class Served(BaseModel):
    """The `visitor` model of one outcome."""

    version: int
    model: str
    last_day: date | None = None
    tested_auc: float | None = None
    profile: Profile = {}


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
