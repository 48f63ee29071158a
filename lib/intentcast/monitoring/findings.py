"""Collects one outcome's monitoring results for one day, and decides whether its model should be retrained."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

from intentcast.campaigns.lift import Lift, Verdict
from intentcast.config.site import Monitor
from intentcast.errors import listing
from intentcast.models.rule import RULE, UNFITTED
from intentcast.monitoring.accuracy import LiveAccuracy
from intentcast.monitoring.alarms import (
    BUYERS_FOR_AN_ALARM,
    accuracy_alarms,
    drift_alarms,
    drifted_inputs,
    may_be_campaigns,
)
from intentcast.monitoring.night import ServedModel

_YEAR = 365


@dataclass(frozen=True)
class Findings:
    """One outcome's live accuracy, drift and lifts on one day."""

    day: date
    settings: Monitor
    served: ServedModel
    live_accuracy: LiveAccuracy | None
    drift: dict[str, float]
    lifts: dict[str, Lift]
    campaigns: bool = False
    """Whether any list was in use before this day."""

    @property
    def is_rule(self) -> bool:
        return self.served.model in (RULE, UNFITTED)

    def alarms(self) -> list[str]:
        """Return the reasons to retrain. They are based on the latest nights, whichever versions scored them."""
        return self._alarms

    @cached_property
    def _alarms(self) -> list[str]:
        served, live, found = self.served, self.live_accuracy, []
        if live and served.model == UNFITTED and live.pooled.part.buyers >= BUYERS_FOR_AN_ALARM:
            found.append("It is the rule with fixed weights, and there are now enough buyers to learn from.")
        elif live:
            found += accuracy_alarms(live, self.settings, self.campaigns)
        found += drift_alarms(self.drift, self.settings)
        if served.last_day and (age := (self.day - served.last_day).days) > self.settings.max_age_days:
            found.append(f"It has seen no logs of the last {age} days.")
        return found

    def notes(self) -> list[str]:
        """Return remarks that explain the alarms, or their absence."""
        live, found = self.live_accuracy, []
        if live and self.served.version not in live.pooled.versions:
            versions = ("version " if len(live.pooled.versions) == 1 else "versions ") + listing(live.pooled.versions)
            found.append(
                f"Its accuracy is judged by earlier nights, which {versions} scored. "
                f"It is too soon to know who bought after the nights of version {self.served.version}."
            )
        if live and live.fitted and may_be_campaigns(live.fitted, self.campaigns):
            found.append("Far more people bought than it predicted. Campaigns may be why, so that is no alarm.")
        if (inputs := drifted_inputs(self.drift, self.settings)) and not any(drift_alarms(self.drift, self.settings)):
            found.append(f"These inputs have drifted, but the scores have not: {', '.join(inputs)}.")
        return found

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
