"""All that is known of one outcome on one morning, and whether its model should be retrained."""

from dataclasses import dataclass
from datetime import date

from intentcast.config.site import Monitor
from intentcast.models.rule import RULE, UNFITTED
from intentcast.monitoring.accuracy import Hindsight
from intentcast.monitoring.lift import Lift, Verdict
from intentcast.monitoring.night import Served
from intentcast.training.gate import is_miscalibrated

# With fewer, resampling gives an interval too narrow to raise an alarm on.
_BUYERS_FOR_AN_ALARM = 30
_YEAR = 365


@dataclass(frozen=True)
class Findings:
    day: date
    settings: Monitor
    served: Served
    hindsight: Hindsight | None
    drift: dict[str, float]
    lifts: dict[str, Lift]

    @property
    def is_rule(self) -> bool:
        return self.served.model in (RULE, UNFITTED)

    def alarms(self) -> list[str]:
        """Each is a reason to retrain. They concern only the version that serves, so a new one clears them."""
        served, settings, found = self.served, self.settings, []
        live = self.hindsight and self.hindsight.serving
        if live and live.part.buyers >= _BUYERS_FOR_AN_ALARM:
            if served.model == UNFITTED:
                found.append("It is the rule with fixed weights, and there are now enough buyers to learn from.")
            elif live.auc.high < 0.6:
                found.append(f"It ranks little better than chance: its AUC is {live.auc:.3f}.")
            elif served.tested_auc and live.auc.high < served.tested_auc - settings.max_auc_loss:
                found.append(f"Its AUC has fallen from {served.tested_auc:.3f} in its test to {live.auc:.3f}.")
            if (ratio := live.predicted_over_actual) and is_miscalibrated(ratio):
                found.append(f"It predicted {ratio:.2f} times the actual buyers.")
        if moved := [f"{name} ({index:.2f})" for name, index in self.drift.items() if index > settings.max_drift]:
            found.append(f"These have drifted since it began to serve: {', '.join(moved)}.")
        if served.last_day and (age := (self.day - served.last_day).days) > settings.max_age_days:
            found.append(f"It has seen no logs of the last {age} days.")
        return found

    def verdict(self, lift: Lift) -> Verdict:
        return lift.verdict(self.settings.smallest_lift_percent / 100)

    def wait(self, lift: Lift) -> str:
        """How long it will take to tell. A lift that already looks larger than the least that matters shows sooner."""
        smallest, seen = self.settings.smallest_lift_percent / 100, lift.relative()
        size = max(smallest, seen.low if lift.has_an_interval else 0)
        if (days := lift.days_to_tell(size)) is None:
            return "nobody has bought yet"
        if days <= 0 and abs(seen.value) < size:
            # There are buyers enough for that size, but the lift looks smaller, and takes longer to settle.
            size = max(abs(seen.value), smallest - abs(seen.value))
            days = lift.days_to_tell(size) or 1
        if days <= _YEAR:
            return f"{_about(days)} to show a lift of {size:.0%}"
        sooner = [(larger, lift.days_to_tell(larger) or 1) for larger in (0.5, 1.0, 2.0) if larger > size]
        instead = [f", or {_about(days)} for one of {larger:.0%}" for larger, days in sooner if days <= _YEAR / 2]
        return f"over a year to show a lift of {size:.0%}" + "".join(instead[:1])


def _about(days: int) -> str:
    return f"about {days} more days" if days > 1 else "about a day more"
