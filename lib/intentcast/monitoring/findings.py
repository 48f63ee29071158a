"""Collects one outcome's monitoring results for one day: those of each of its models, and its campaigns' lifts."""

from collections.abc import Container
from dataclasses import dataclass, field
from datetime import date

from intentcast.campaigns.lift import Lift, Verdict
from intentcast.config.site import Monitor
from intentcast.monitoring.model_findings import ModelFindings
from intentcast.schemas import Target

_YEAR = 365


def ranking_target(scored: Container[Target]) -> Target | None:
    """Return the target whose ranking the morning report judges: `visitor`, or else `customer` or `churn`."""
    return next((one for one in (Target.VISITOR, Target.CUSTOMER, Target.CHURN) if one in scored), None)


@dataclass(frozen=True)
class Findings:
    """One outcome's models and lifts on one day."""

    day: date
    settings: Monitor
    models: dict[Target, ModelFindings]
    """The targets that were scored that night."""
    lifts: dict[str, Lift]
    campaigns: bool = False
    """Whether any list was in use before this day."""
    skipped: list[Target] = field(default_factory=list)
    """The targets that are switched on, but had no model that night."""

    def why_no_lift(self) -> str:
        """Return the explanation to show when `lifts` is empty."""
        if self.campaigns or self.settings.since:
            return "Nobody has had a day to buy in since counting began, so there is nothing to compare yet."
        return (
            "No list of an earlier night has been exported, so there is no campaign to measure. "
            "A segment is counted from its first export."
        )

    def verdict(self, lift: Lift) -> Verdict:
        """Return the verdict on `lift`, given the smallest lift that matters to the site."""
        return lift.verdict(self.settings.smallest_lift_percent / 100)

    def wait(self, lift: Lift) -> str:
        """Return a phrase for how long a verdict will take. A lift that already looks large needs less time."""
        smallest, seen = self.settings.smallest_lift_percent / 100, lift.relative()
        size = max(smallest, seen.low if lift.has_an_interval else 0)
        if (days := lift.days_to_tell(size)) is None:
            return "nobody has bought yet"
        if days <= 0 and abs(seen.value) < size:
            # There are enough buyers for that size, but the observed lift is smaller, so a verdict takes longer.
            size = max(abs(seen.value), smallest - abs(seen.value))
            days = lift.days_to_tell(size) or 1
        if days <= _YEAR:
            return f"{_about(days)} to show a lift of {size:.0%}"
        sooner = [(larger, lift.days_to_tell(larger) or 1) for larger in (0.5, 1.0, 2.0) if larger > size]
        instead = [f", or {_about(days)} for one of {larger:.0%}" for larger, days in sooner if days <= _YEAR / 2]
        return f"over a year to show a lift of {size:.0%}" + "".join(instead[:1])


def _about(days: int) -> str:
    return f"about {days} more days" if days > 1 else "about a day more"
