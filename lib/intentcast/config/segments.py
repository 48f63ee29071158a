"""The `[segments]` table. A segment is data: each `[segments.NAME]` is a `Segment`, and so are the four defaults."""

import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from intentcast.config.section import Section
from intentcast.config.sources import refuse_contact_columns
from intentcast.errors import suggestion

Percentile = Annotated[float | None, Field(ge=0, le=100)]
Count = Annotated[int | None, Field(ge=1, le=1_000_000_000)]
Names = tuple[Annotated[str, Field(min_length=1)], ...]

_DAYS = ("seen_within_days", "not_seen_for_days", "bought_within_days", "not_bought_for_days")
_CONDITIONS = (
    *("min_percentile", "max_percentile", "min_intent_percentile", *_DAYS),
    *("pages", "categories", "events", "attributes"),
)


def check_name(name: str) -> str:
    """Return `name`, or raise if it cannot be used in the names of files, tables and models."""
    if not re.fullmatch("[a-z][a-z0-9_]{0,59}", name):
        raise ValueError(f'"{name}" is not a valid name. Use up to 60 of a-z, 0-9 and _, starting with a letter')
    return name


class Values(Section):
    """A condition on a customer attribute. A bare value or list is short for `one_of`."""

    one_of: tuple[str, ...] = ()
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_values(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return given
        return {"one_of": [str(value) for value in (given if isinstance(given, list) else [given])]}

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not self.one_of and self.min is None and self.max is None:
            raise ValueError("an attribute needs a value, a list of values, or min or max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Capped(Section):
    """A frequency cap: a person is listed on at most `max_times` of any `per_days` nights."""

    max_times: Count = None
    per_days: int = Field(default=7, ge=2, le=365)


class Segment(Capped):
    """One `[segments.NAME]` table: a segment's conditions, exclusions and size limits."""

    advice: str = ""
    use: Literal["target", "suppress"] = "target"
    enabled: bool = True
    outcome: str = ""

    min_percentile: Percentile = None
    max_percentile: Percentile = None
    min_intent_percentile: Percentile = None
    intent_days: int = Field(default=3, ge=1)
    seen_within_days: Count = None
    not_seen_for_days: Count = None
    bought_within_days: Count = None
    not_bought_for_days: Count = None
    pages: Names = ()
    categories: Names = ()
    events: Names = ()
    attributes: dict[str, Values] = Field(default_factory=dict)

    exclude: Names = ()
    priority: Count = None
    max_size: Count = None
    min_size: Count = None

    @field_validator("attributes")
    @classmethod
    def _are_not_contact_details(cls, attributes: dict[str, Values]) -> dict[str, Values]:
        refuse_contact_columns(attributes)
        return attributes

    @property
    def by_intent(self) -> bool:
        """Whether the segment has a condition on session scores."""
        return self.min_intent_percentile is not None

    @property
    def days_back(self) -> int:
        """The number of days of events that its conditions on recency and intent need."""
        return max(self.intent_days if self.by_intent else 1, *(getattr(self, key) or 1 for key in _DAYS))


class Segments(Capped):
    """The `[segments]` table: the default segments' thresholds, the holdout, and the site's own segments."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Segment] = Field(init=False)

    likely_percent: float = Field(default=10, gt=0, lt=100)
    unlikely_percent: float = Field(default=50, gt=0, lt=100)
    came_close_percent: float = Field(default=5, gt=0, lt=100)
    came_close_days: int = Field(default=3, ge=1)
    recent_buyer_days: int = Field(default=14, ge=1)
    control_percent: float = Field(default=10, ge=0, le=100)
    salt: str = "intentcast"

    @model_validator(mode="after")
    def _likely_and_unlikely_are_apart(self) -> Self:
        if self.likely_percent + self.unlikely_percent > 100:
            raise ValueError("likely_percent and unlikely_percent add up to more than 100")
        return self

    def resolved(self, outcomes: Sequence[str]) -> dict[str, Segment]:
        """Return each outcome's four default segments, then the site's own. A table named as a default amends it."""
        prefixes = {outcome: f"{outcome}_" if place else "" for place, outcome in enumerate(outcomes)}
        tables: dict[str, dict[str, Any]] = {}
        for outcome, prefix in prefixes.items():
            tables |= {name: table | {"outcome": outcome} for name, table in self._defaults(prefix).items()}
            # Suppressing someone for one outcome would cancel the campaign for another that they are likely to reach.
            others = [other for other in prefixes.values() if other != prefix]
            tables[f"{prefix}unlikely"]["exclude"] += [o + n for o in others for n in ("likely_buyers", "came_close")]
        for name, own in self.__pydantic_extra__.items():
            default, keys = tables.get(check_name(name), {"outcome": outcomes[0]}), own.model_dump(exclude_unset=True)
            if own.exclude:
                keys["exclude"] = list(dict.fromkeys([*default.get("exclude", ()), *own.exclude]))
            tables[name] = default | keys
        return {name: Segment(**table) for name, table in tables.items()}

    def _defaults(self, prefix: str) -> dict[str, dict[str, Any]]:
        close, bought = f"{prefix}came_close", f"{prefix}recent_buyers"
        return {
            f"{prefix}likely_buyers": {
                "advice": "spend here first",
                "min_percentile": 100 - self.likely_percent,
                "exclude": [bought],
            },
            close: {
                "advice": "remind them",
                "min_intent_percentile": 100 - self.came_close_percent,
                "intent_days": self.came_close_days,
                "exclude": [bought],
            },
            bought: {"advice": "leave them alone", "use": "suppress", "bought_within_days": self.recent_buyer_days},
            f"{prefix}unlikely": {
                "advice": "stop paying for them",
                "use": "suppress",
                "max_percentile": self.unlikely_percent,
                "exclude": [bought, close],
            },
        }


def check_segments(segments: dict[str, Segment], outcomes: Sequence[str], lookback: int, has_customers: bool) -> None:
    """Raise for a segment whose conditions nobody can meet, or that refers to something undefined."""
    for name, one in segments.items():
        unknown = [other for other in one.exclude if other not in segments]
        if all(getattr(one, key) in (None, (), {}) for key in _CONDITIONS):
            fault = "has no condition. For everyone, set min_percentile = 0"
        elif one.outcome not in outcomes:
            fault = f'names the outcome "{one.outcome}". {suggestion(one.outcome, outcomes)}'
        elif unknown:
            fault = f'excludes "{unknown[0]}", which is not a segment. {suggestion(unknown[0], segments)}'
        elif one.days_back > lookback:
            fault = f"looks back {one.days_back} days, which cannot exceed lookback_days under [features] ({lookback})"
        elif one.attributes and not has_customers:
            fault = "asks for attributes, which need a [customers] table"
        elif one.max_percentile is not None and (one.min_percentile or 0) >= one.max_percentile:
            fault = "has a max_percentile that is not above its min_percentile"
        elif one.max_size and (one.min_size or 0) > one.max_size:
            fault = "has a min_size above its max_size"
        elif (one.not_seen_for_days or 0) >= (one.seen_within_days or lookback):
            fault = "can hold nobody: not_seen_for_days must be below seen_within_days and lookback_days"
        elif one.bought_within_days and (one.not_bought_for_days or 0) >= one.bought_within_days:
            fault = "can hold nobody: not_bought_for_days must be below bought_within_days"
        else:
            continue
        raise ValueError(f"[segments.{name}] {fault}")
    if not any(one.enabled for one in segments.values()):
        raise ValueError("every segment is turned off. Enable one")
    excluded_first(segments)


def excluded_first(segments: dict[str, Segment]) -> list[str]:
    """Return the segments' names with each after those that it excludes. Raise if the exclusions form a cycle."""
    try:
        return list(TopologicalSorter({name: one.exclude for name, one in segments.items()}).static_order())
    except CycleError as error:
        circle = " and ".join(sorted(set(error.args[1])))
        raise ValueError(f"the exclusions of {circle} form a cycle. Give them a priority instead") from error
