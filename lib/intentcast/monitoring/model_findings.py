"""Collects one model's monitoring results for one day, and decides whether it should be retrained."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from intentcast.config.site import Monitor
from intentcast.errors import listing
from intentcast.models.rule import RULE, UNFITTED
from intentcast.monitoring.accuracy import LiveAccuracy, LiveRevenue
from intentcast.monitoring.alarms import (
    BUYERS_FOR_AN_ALARM,
    accuracy_alarms,
    drift_alarms,
    drifted_inputs,
    may_be_campaigns,
    revenue_alarms,
)
from intentcast.monitoring.kept import KeptAccuracy, KeptRevenue, Measurements
from intentcast.monitoring.night import ServedModel
from intentcast.schemas import Target


@dataclass(frozen=True)
class ModelFindings:
    """The live accuracy, drift and age of one outcome's target on one day."""

    day: date
    settings: Monitor
    served: ServedModel
    live_accuracy: LiveAccuracy | None
    """For `churn` it is that of the chance of a return."""
    drift: dict[str, float]
    campaigns: bool = False
    """Whether any list was in use before this day."""
    live_revenue: LiveRevenue | None = None
    earlier: Measurements = field(default_factory=Measurements)
    """What `monitor` found lately, of the figures that a night does not measure."""

    @property
    def is_rule(self) -> bool:
        return self.served.model in (RULE, UNFITTED)

    @cached_property
    def measurements(self) -> Measurements:
        """The live figures in brief with their alarms, whether they were measured now or `earlier`."""
        live, revenue = self.live_accuracy, self.live_revenue
        # The control arm may show that campaigns added buyers, although no list was exported.
        campaigns = self.campaigns or bool(live and live.fitted and may_be_campaigns(live.fitted, self.campaigns))
        return Measurements(
            accuracy=KeptAccuracy.of(self.day, live, self._accuracy_alarms(live)) if live else self.earlier.accuracy,
            revenue=KeptRevenue.of(self.day, revenue, list(revenue_alarms(revenue, campaigns)))
            if revenue
            else self.earlier.revenue,
        )

    def alarms(self) -> list[str]:
        """Return the reasons to retrain. They are based on the latest nights, whichever versions scored them."""
        served, live = self.served, self.measurements
        found = [alarm for one in (live.accuracy, live.revenue) if one for alarm in one.alarms]
        found += drift_alarms(self.drift, self.settings)
        if served.last_day and (age := (self.day - served.last_day).days) > self.settings.max_age_days:
            found.append(f"It has seen no logs of the last {age} days.")
        return found

    def _accuracy_alarms(self, live: LiveAccuracy) -> list[str]:
        if self.served.model == UNFITTED and live.pooled.part.buyers >= BUYERS_FOR_AN_ALARM:
            return ["It is the rule with fixed weights, and there are now enough buyers to learn from."]
        return list(accuracy_alarms(live, self.settings, self.campaigns))

    def notes(self) -> list[str]:
        """Return remarks that explain the level, and the alarms or their absence."""
        served, live, found = self.served, self.live_accuracy, []
        did = "came back" if served.target is Target.CHURN else "bought"
        if served.is_corrected:
            more, moved = ("More", "raised") if served.level > 1 else ("Fewer", "lowered")
            found.append(
                f"{more} people {did} in the last week than it expected, so its forecast of "
                f"{served.target.positives} is {moved} to match: the level is {served.level:.2f}. "
                "The ranking stays the same."
            )
        if live and served.version not in live.pooled.versions:
            versions = ("version " if len(live.pooled.versions) == 1 else "versions ") + listing(live.pooled.versions)
            found.append(
                f"Its accuracy is judged by earlier nights, which {versions} scored. "
                f"It is too soon to know who {did} after the nights of version {served.version}."
            )
        if live and live.fitted and may_be_campaigns(live.fitted, self.campaigns):
            found.append(f"Far more people {did} than it predicted. Campaigns may be why, so that is no alarm.")
        if (inputs := drifted_inputs(self.drift, self.settings)) and not any(drift_alarms(self.drift, self.settings)):
            found.append(f"These inputs have drifted, but the scores have not: {', '.join(inputs)}.")
        return found
