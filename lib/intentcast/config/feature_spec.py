"""The settings that decide what an example is. A model can score only examples of the spec that it was trained on."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from json import dumps
from typing import Annotated, Self

from pydantic import AliasChoices, Field, TypeAdapter

from intentcast.config.event_mapping import EventMapping
from intentcast.schemas import CHURN_DAYS, CUSTOMER_HORIZON_DAYS, Target


@dataclass(frozen=True)
class FeatureSpec:
    # Models that were registered with format 1 store this field as `meaning`.
    mapping: Annotated[EventMapping, Field(validation_alias=AliasChoices("mapping", "meaning"))]
    zone: str = "UTC"
    gap_minutes: int = 30
    lookback_days: int = 28
    horizon_days: int = 7
    max_steps: int = 64
    attributes: tuple[str, ...] = ()

    @property
    def gap(self) -> timedelta:
        return timedelta(minutes=self.gap_minutes)

    def horizon_of(self, target: Target) -> int:
        """Return the number of days after a cut's own that its label rests on."""
        fixed = {Target.SESSION: 0, Target.CHURN: CHURN_DAYS, Target.CUSTOMER: CUSTOMER_HORIZON_DAYS}
        return fixed.get(target, self.horizon_days)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the spec from the JSON that `str` gives, as a version's `question` tag holds it."""
        return TypeAdapter(cls).validate_json(text)

    def __str__(self) -> str:
        return dumps(asdict(self), sort_keys=True)
