"""Finds the days on which purchases went unrecorded, from runs of days that have next to none.

One such day proves little at a small site, so a run is judged as a whole. It is compared with the days before it,
and never with itself, so a tag that stays dead does not become the usual.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from math import log1p, sqrt
from typing import Literal

from intentcast.storage.manifest import DayCounts

Kind = Literal["purchases", "orders"]

_BASELINE_DAYS = 28
# A dead tag may leave a trickle, from cached pages or from an app.
_TRICKLE = 1 / 20


@dataclass
class Outage:
    """Consecutive logged days with next to no purchases. It may be chance."""

    baseline: int
    """How many purchases the expectation rests on."""
    expected: dict[date, float] = field(default_factory=dict)
    found: int = 0
    edges: list[date] = field(default_factory=list)
    """The days on either side that are clearly low too, since a tag seldom breaks or is mended at midnight."""

    @property
    def evidence(self) -> float:
        """Minus the log of the chance of no purchase, which is `(1 + expected / baseline) ** -baseline`.

        With a large baseline it is the number expected. A day that expects enough is evidence by itself.
        """
        together = self.baseline * log1p(sum(self.expected.values()) / max(1, self.baseline))
        return max(together, *self.expected.values())


def find_outages(days: Mapping[date, DayCounts], kind: Kind, least_evidence: float) -> list[Outage]:
    """The runs with at least this evidence, and any that lasts until the last day. `days` are in order."""
    outages = _before_the_first(days, kind, least_evidence)
    sound: list[date] = []
    low: set[date] = set()
    run, previous = None, None
    for day in list(days)[len(outages[0].expected) if outages else 0 :]:
        baseline = {other: days[other] for other in sound[-_BASELINE_DAYS:]}
        found, expected = getattr(days[day], kind), _expected(day, days[day], baseline, kind)
        if found < expected - 2 * sqrt(expected):
            low.add(day)
        if found <= _TRICKLE * expected:
            run = run or Outage(_total(baseline, kind), edges=[previous] if previous in low and previous else [])
            run.expected[day], run.found = expected, run.found + found
        else:
            if run and run.evidence >= least_evidence:
                run.edges += [day] if day in low else []
                outages.append(run)
            elif run:
                sound += run.expected
            sound.append(day)
            run = None
        previous = day
    return [*outages, run] if run else outages


def _before_the_first(days: Mapping[date, DayCounts], kind: Kind, least_evidence: float) -> list[Outage]:
    """Logs that begin with the tag dead can only be compared with the days after, once there is a week of them."""
    dates = list(days)
    start = next((at for at, day in enumerate(dates) if getattr(days[day], kind)), 0)
    after = {day: days[day] for day in dates[start : start + _BASELINE_DAYS]}
    if not start or len(after) < 7:
        return []
    run = Outage(_total(after, kind), {day: _expected(day, days[day], after, kind) for day in dates[:start]})
    return [run] if run.evidence >= least_evidence else []


def _expected(day: date, counts: DayCounts, baseline: Mapping[date, DayCounts], kind: Kind) -> float:
    """The lower of what all the baseline's days suggest, and what those of the same weekday do."""

    def going_by(days: Mapping[date, DayCounts], more: int = 0) -> float:
        # A smaller day brings fewer purchases, but a flood of visitors need not bring more.
        events = sum(other.events for other in days.values())
        return (_total(days, kind) + more) * min(1 / len(days), counts.events / events) if days else 0

    if same_weekday := {other: its for other, its in baseline.items() if other.weekday() == day.weekday()}:
        # At a small site four days often have none by chance, so the weekday is given the benefit of one more.
        return min(going_by(same_weekday, more=1), going_by(baseline))
    # Offices close at weekends, so orders are compared only with their own weekday.
    return going_by(baseline) if kind == "purchases" else 0


def _total(days: Mapping[date, DayCounts], kind: Kind) -> int:
    return sum(getattr(counts, kind) for counts in days.values())
