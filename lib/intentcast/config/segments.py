"""The `[segments]` table. A segment is data: each `[segments.NAME]` gives a `Segment`, and so do the defaults."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from intentcast.config.conditions import Conditions, Count, Names
from intentcast.config.measures import MEASURES, PROBABILITIES, Ranking
from intentcast.config.section import Section
from intentcast.schemas import Target

Among = Literal["visitors", "buyers", "everyone"]


def check_name(name: str) -> str:
    """Return `name`, or raise if it cannot be used in the names of files, tables and models."""
    if not re.fullmatch("[a-z][a-z0-9_]{0,59}", name):
        raise ValueError(f'"{name}" is not a valid name. Use up to 60 of a-z, 0-9 and _, starting with a letter')
    return name


class Capped(Section):
    """A frequency cap: a person is listed on at most `max_times` of any `per_days` nights."""

    max_times: Count = None
    per_days: int = Field(default=7, ge=2, le=365)


class SegmentTable(Conditions, Capped):
    """One `[segments.NAME]` table, as it is written: a segment's conditions, exclusions, ranking and size limits."""

    advice: str = ""
    use: Literal["target", "suppress"] = "target"
    enabled: bool = True
    outcome: str = ""
    among: Among | None = None

    exclude: Names = ()
    priority: Count = None
    rank_by: Ranking | None = None
    lowest_first: bool | None = None
    max_size: Count = None
    min_size: Count = None
    max_exported: Count = None

    @property
    def measures(self) -> dict[str, str]:
        """The name of each measure that the segment ranks or selects by, under the key that uses it."""
        ranked: dict[str, str] = {"rank_by": self.rank_by} if self.rank_by else {}
        return ranked | {key: bound.measure for key, bound in self.bounds.items()}

    @property
    def targets(self) -> dict[str, Target]:
        """The target that each key needs, for the keys that need one."""
        found = {key: target for key, name in self.measures.items() if (target := MEASURES[name].target)}
        return found | ({"min_intent_percentile": Target.SESSION} if self.by_intent else {})

    @property
    def needs_a_visit(self) -> bool:
        """Whether only someone who has visited in the look-back can be a member."""
        of_visits = (
            self.among == "visitors" or self.by_intent or self.seen_within_days or self.countries or self.devices
        )
        return bool(of_visits) or any(MEASURES[bound.measure].needs_a_visit for bound in self.bounds.values())


class Segment(SegmentTable):
    """A segment, with what the rest of the settings decide for it."""

    among: Among
    forecast: Target | None
    """The target that gives its members' probability and expected revenue, if the site has one that does."""

    @property
    def ranking(self) -> str:
        """The measure by which its members are ranked."""
        return self.rank_by or (PROBABILITIES[self.forecast] if self.forecast else "past_revenue")

    @property
    def keeps_lowest(self) -> bool:
        """Whether a cap keeps the lowest of the `ranking`. By default a suppression list keeps its least likely."""
        return self.use == "suppress" and not self.rank_by if self.lowest_first is None else self.lowest_first

    @property
    def explained_by(self) -> Target | None:
        """The target whose model gives the reasons. They say why a score is high, so a maximum does not decide it."""
        if self.use == "suppress":
            return None
        if self.by_intent:
            return Target.SESSION
        high = [bound.measure for bound in self.bounds.values() if bound.is_min]
        high += [] if self.keeps_lowest else [self.ranking]
        return next(filter(None, (MEASURES[name].target for name in high)), self.forecast)


def _completed(table: SegmentTable, targets: Collection[Target], lookback: int) -> Segment:
    among = table.among or ("everyone" if _reaches_past_visitors(table, lookback) else "visitors")
    return Segment.model_validate(dict(table) | {"among": among, "forecast": _forecast(table, targets, lookback)})


def _reaches_past_visitors(table: SegmentTable, lookback: int) -> bool:
    """Return whether the segment asks about something that a customer can have without a visit in the look-back."""
    windows = [table.not_bought_for_days or 0, *(entry.within_days or 0 for entry in table.did_not)]
    selected_by = [bound.measure for bound in table.bounds.values()] if table.stated else table.measures.values()
    return (
        bool(table.names_its_people or table.bought_within_days)
        or any(not MEASURES[name].needs_a_visit for name in selected_by)
        or any(entry.is_purchase and not entry.within_days for entry in table.did_not)
        or max(windows) > lookback
    )


def _forecast(table: SegmentTable, targets: Collection[Target], lookback: int) -> Target | None:
    """Return the target that the segment goes by, or else the one that is likely to score most of its members."""
    long_ago = any((entry.within_days or lookback + 1) > lookback for entry in table.implied_purchases.values())
    of_buyers = long_ago or table.among == "buyers" or (not table.stated and _reaches_past_visitors(table, lookback))
    usual = Target.CUSTOMER if of_buyers and not table.needs_a_visit else Target.VISITOR
    return next((one for one in (*table.targets.values(), usual, *Target) if one.has_revenue and one in targets), None)


class Segments(Capped):
    """The `[segments]` table: the default segments' thresholds, the holdout, and the site's own segments."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, SegmentTable] = Field(init=False)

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

    def resolved(self, targets: Mapping[str, Collection[Target]], lookback: int) -> dict[str, Segment]:
        """Return each outcome's default segments, then the site's own. A table named as a default amends it.

        `targets` has each outcome's targets, with the main outcome first. A default that needs any other target is
        left out, unless the site's own table asks for it.
        """
        own, main = self.__pydantic_extra__, next(iter(targets))
        prefixes = {outcome: "" if outcome == main else f"{outcome}_" for outcome in targets}
        tables: dict[str, dict[str, Any]] = {}
        unusable: set[str] = set()
        for outcome, prefix in prefixes.items():
            enabled = set(targets[outcome])
            by_customer = Target.CUSTOMER in enabled and Target.VISITOR not in enabled
            defaults = self._defaults(prefix, "customer_percentile" if by_customer else "percentile")
            unusable |= {name for name, keys in defaults.items() if {*SegmentTable(**keys).targets.values()} - enabled}
            tables |= {name: table | {"outcome": outcome} for name, table in defaults.items()}
            # Suppressing someone for one outcome would cancel the campaign for another that they are likely to reach.
            others = [other for other in prefixes.values() if other != prefix]
            tables[f"{prefix}unlikely"]["exclude"] += [o + n for o in others for n in ("likely_buyers", "came_close")]

        left_out = {name for name in unusable if not (name in own and own[name].enabled)}
        for table in tables.values():
            table["exclude"] = [name for name in table.get("exclude", ()) if name not in left_out]
        for name, one in own.items():
            default, keys = tables.get(check_name(name), {"outcome": main}), one.model_dump(exclude_unset=True)
            if one.exclude:
                keys["exclude"] = list(dict.fromkeys([*default.get("exclude", ()), *one.exclude]))
            tables[name] = default | keys
        kept = {name: SegmentTable(**table) for name, table in tables.items() if name not in left_out}
        return {name: _completed(one, targets.get(one.outcome, ()), lookback) for name, one in kept.items()}

    def _defaults(self, prefix: str, percentile: str) -> dict[str, dict[str, Any]]:
        close, bought = f"{prefix}came_close", f"{prefix}recent_buyers"
        return {
            f"{prefix}likely_buyers": {
                "advice": "spend here first",
                f"min_{percentile}": 100 - self.likely_percent,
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
                f"max_{percentile}": self.unlikely_percent,
                "exclude": [bought, close],
            },
        }
