"""The conditions that a `[segments.NAME]` table can state. They are data, and never become SQL."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from intentcast.config.columns import Column
from intentcast.config.measures import MEASURES, Bound
from intentcast.config.section import Section
from intentcast.config.sources import Source, refuse_contact_columns
from intentcast.schemas import CUSTOMER_DAYS, Target

Percentile = Annotated[float | None, Field(ge=0, le=100)]
Probability = Annotated[float | None, Field(ge=0, le=1)]
Amount = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]
Orders = Annotated[int | None, Field(ge=0, le=1_000_000_000)]
Count = Annotated[int | None, Field(ge=1, le=1_000_000_000)]
Days = Annotated[int | None, Field(ge=1, le=36_500)]
Names = tuple[Annotated[str, Field(min_length=1)], ...]

# Each condition takes one bit of a 64-bit mask.
_MOST_ACTIONS = 10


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


class Activity(Section):
    """An entry of `did` or `did_not`: the events or purchases that match all of its keys, and how many it takes."""

    action: Literal["buy", "cart"] | None = None
    events: Names = ()
    categories: Names = ()
    items: Names = ()
    pages: Names = ()
    within_days: Days = None
    """If unset, it is all kept days for purchases, and the look-back for events."""
    min_times: int = Field(default=1, ge=1, le=1_000_000_000)

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.action or self.events or self.categories or self.items or self.pages):
            raise ValueError("an entry needs action, events, categories, items or pages")
        if self.action and self.events:
            raise ValueError("an entry has both action and events. Remove one")
        if self.is_purchase and self.pages:
            raise ValueError('action = "buy" cannot go with pages. Use categories or items')
        return self

    @property
    def is_purchase(self) -> bool:
        return self.action == "buy"


class IdTable(Source):
    """The `ids` of a segment: a table of user ids or visitor ids. A bare text is short for `path`."""

    user: Column | None = None
    visitor: Column | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_path(cls, given: Any) -> Any:
        if isinstance(given, list):
            raise ValueError('ids names a file that holds the ids, as in ids = "members.csv"')
        return {"path": given} if isinstance(given, str) else given


class Conditions(Section):
    """The conditions of a segment, all of which its members meet."""

    min_percentile: Percentile = None
    max_percentile: Percentile = None
    min_probability: Probability = None
    max_probability: Probability = None
    min_expected_revenue: Amount = None
    max_expected_revenue: Amount = None
    min_churn_probability: Probability = None
    max_churn_probability: Probability = None
    min_customer_percentile: Percentile = None
    max_customer_percentile: Percentile = None
    min_customer_probability: Probability = None
    max_customer_probability: Probability = None
    min_customer_expected_revenue: Amount = None
    max_customer_expected_revenue: Amount = None
    min_past_revenue: Amount = None
    max_past_revenue: Amount = None
    min_past_revenue_percentile: Percentile = None
    max_past_revenue_percentile: Percentile = None
    min_orders: Orders = None
    max_orders: Orders = None
    min_basket_value: Amount = None
    max_basket_value: Amount = None

    min_intent_percentile: Percentile = None
    intent_days: int = Field(default=3, ge=1)
    seen_within_days: Days = None
    not_seen_for_days: Days = None
    bought_within_days: Days = None
    not_bought_for_days: Days = None
    pages: Names = ()
    categories: Names = ()
    events: Names = ()
    countries: Names = ()
    devices: Names = ()
    attributes: dict[str, Values] = Field(default_factory=dict)
    ids: IdTable | None = None
    did: tuple[Activity, ...] = Field(default=(), max_length=_MOST_ACTIONS)
    did_not: tuple[Activity, ...] = Field(default=(), max_length=_MOST_ACTIONS)

    @field_validator("attributes")
    @classmethod
    def _are_not_contact_details(cls, attributes: dict[str, Values]) -> dict[str, Values]:
        refuse_contact_columns(attributes)
        return attributes

    @field_validator("did", "did_not", mode="before")
    @classmethod
    def _from_one_entry(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given

    @property
    def stated(self) -> list[str]:
        """The key of each condition that is set. Each entry of `did` and `did_not` has a key of its own."""
        keys = (key for key in Conditions.model_fields if key not in ("intent_days", "did", "did_not"))
        return [*(key for key in keys if getattr(self, key) not in (None, (), {})), *self.activities]

    @property
    def bounds(self) -> dict[str, Bound]:
        """The conditions on `MEASURES`, by their keys."""
        limits = {(side, name): getattr(self, f"{side}_{name}", None) for name in MEASURES for side in ("min", "max")}
        return {
            f"{side}_{name}": Bound(name, side == "min", limit)
            for (side, name), limit in limits.items()
            if limit is not None
        }

    @property
    def activities(self) -> dict[str, tuple[Activity, bool]]:
        """Each entry of `did` with True, and of `did_not` with False. A key is numbered if its list has several."""
        return {
            key + (f" #{place}" if len(entries) > 1 else ""): (entry, key == "did")
            for key, entries in (("did", self.did), ("did_not", self.did_not))
            for place, entry in enumerate(entries, 1)
        }

    @property
    def by_intent(self) -> bool:
        """Whether there is a condition on session scores."""
        return self.min_intent_percentile is not None

    @property
    def names_its_people(self) -> bool:
        """Whether its members can be found without a visit or a purchase: in a table, or by their events."""
        return bool(self.attributes or self.ids or self.did)

    @property
    def implied_purchases(self) -> dict[str, Activity]:
        """For each key that only a buyer can meet, the purchases that it takes."""
        found = {key: entry for key, (entry, did) in self.activities.items() if did and entry.is_purchase}
        if self.bought_within_days:
            found["bought_within_days"] = Activity(action="buy", within_days=self.bought_within_days)
        for key, bound in self.bounds.items():
            if MEASURES[bound.measure].target is Target.CUSTOMER:
                found[key] = Activity(action="buy", within_days=CUSTOMER_DAYS)
            elif key == "min_orders" and self.min_orders:
                found[key] = Activity(action="buy", min_times=self.min_orders)
            elif bound.measure == "past_revenue_percentile" or (key == "min_past_revenue" and bound.limit):
                found[key] = Activity(action="buy")
        return found
