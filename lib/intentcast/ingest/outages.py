"""Detects tracking outages: runs of consecutive days with almost no recorded purchases.

One such day proves little at a small site, so a run is tested as a whole. Its baseline is the days before it and never
the run itself, so a tag that stays broken does not become the norm.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from math import log1p, sqrt
from typing import Literal

from intentcast.storage.manifest import DayCounts

Kind = Literal["purchases", "orders"]

_BASELINE_DAYS = 28
# A broken tag may still record this share of purchases, from cached pages or from an app.
_RESIDUAL_SHARE = 1 / 20


@dataclass
class Outage:
    """Consecutive logged days with almost no purchases. `evidence` says how unlikely that is by chance."""

    baseline: int
    """The number of purchases in the baseline days, from which `expected` is estimated."""
    expected: dict[date, float] = field(default_factory=dict)
    found: int = 0
    edges: list[date] = field(default_factory=list)
    """The adjacent days that are also clearly low, since a tag seldom breaks or is fixed at midnight."""

    @property
    def evidence(self) -> float:
        """`-log P(no purchase)`, where `P = (1 + expected / baseline) ** -baseline`.

        With a large baseline this approaches the expected count. It is never below any single day's expected count.
        """
        together = self.baseline * log1p(sum(self.expected.values()) / max(1, self.baseline))
        return max(together, *self.expected.values())


def find_outages(days: Mapping[date, DayCounts], kind: Kind, least_evidence: float) -> list[Outage]:
    """Return the outages with at least `least_evidence`, and any that is ongoing. `days` must be in order."""
    outages = _initial_outage(days, kind, least_evidence)
    normal_days: list[date] = []
    low: set[date] = set()
    run, previous = None, None
    for day in list(days)[len(outages[0].expected) if outages else 0 :]:
        baseline = {other: days[other] for other in normal_days[-_BASELINE_DAYS:]}
        found, expected = getattr(days[day], kind), _expected(day, days[day], baseline, kind)
        if found < expected - 2 * sqrt(expected):
            low.add(day)
        if found <= _RESIDUAL_SHARE * expected:
            run = run or Outage(_total(baseline, kind), edges=[previous] if previous in low and previous else [])
            run.expected[day], run.found = expected, run.found + found
        else:
            if run and run.evidence >= least_evidence:
                run.edges += [day] if day in low else []
                outages.append(run)
            elif run:
                normal_days += run.expected
            normal_days.append(day)
            run = None
        previous = day
    return [*outages, run] if run else outages


def _initial_outage(days: Mapping[date, DayCounts], kind: Kind, least_evidence: float) -> list[Outage]:
    """Return any outage at the start of the logs. Its baseline is the days after it, of which it needs seven."""
    dates = list(days)
    start = next((at for at, day in enumerate(dates) if getattr(days[day], kind)), 0)
    after = {day: days[day] for day in dates[start : start + _BASELINE_DAYS]}
    if not start or len(after) < 7:
        return []
    run = Outage(_total(after, kind), {day: _expected(day, days[day], after, kind) for day in dates[:start]})
    return [run] if run.evidence >= least_evidence else []


def _expected(day: date, counts: DayCounts, baseline: Mapping[date, DayCounts], kind: Kind) -> float:
    """Return the expected count: the lower of the estimates from all baseline days and from the same weekday."""

    def estimate_from(days: Mapping[date, DayCounts], more: int = 0) -> float:
        # The estimate scales down for a smaller day, but not up, since a traffic spike need not bring more purchases.
        events = sum(other.events for other in days.values())
        return (_total(days, kind) + more) * min(1 / len(days), counts.events / events) if days else 0

    if same_weekday := {other: its for other, its in baseline.items() if other.weekday() == day.weekday()}:
        # At a small site four days often have no purchase by chance, so the weekday's count is smoothed by adding 1.
        return min(estimate_from(same_weekday, more=1), estimate_from(baseline))
    # Offices close at weekends, so orders are compared only with their own weekday.
    return estimate_from(baseline) if kind == "purchases" else 0


def _total(days: Mapping[date, DayCounts], kind: Kind) -> int:
    return sum(getattr(counts, kind) for counts in days.values())
