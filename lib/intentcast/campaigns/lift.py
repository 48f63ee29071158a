"""Estimates the lift between a segment's two arms, with confidence intervals and a significance test."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from scipy.stats import fisher_exact

from intentcast.evaluation.metrics import Estimate

_Z_95, _Z_POWER = 1.96, 0.84
# Checking a 95% interval every morning inflates false positives (the peeking problem). With three standard errors, a
# year of daily checks has a false positive rate below 5%.
_Z_VERDICT, _P_VERDICT = 3.0, 0.0027
# An interval is shown only if buyers * (the smaller arm's share of people) is at least this.
_FEWEST_EXPECTED = 3


class Verdict(StrEnum):
    """The conclusion of comparing a segment's two arms."""

    RAISES = "the target arm buys more"
    LOWERS = "the target arm buys less"
    NO_EFFECT = "no effect of note"
    TOO_EARLY = "too early to tell"
    ONE_ARM = "one arm is empty"


class Arm(NamedTuple):
    """The totals of one arm of a segment."""

    people: int = 0
    buyers: int = 0
    revenue: float = 0.0
    squares: float = 0.0
    """The sum of each person's revenue squared."""
    unvalued: int = 0
    """The buyers with a purchase on a day that lacks values. If there are any, `revenue` is too low to be shown."""

    def rate(self, z: float = _Z_95) -> Estimate:
        """Return the conversion rate with a Wilson score interval, which is valid for very few buyers."""
        if not self.people:
            return Estimate(math.nan, math.nan, math.nan)
        rate, middle = self.buyers / self.people, self.buyers + z**2 / 2
        margin = z * math.sqrt(self.buyers * (1 - rate) + z**2 / 4)
        low, high = ((middle + side) / (self.people + z**2) for side in (-margin, margin))
        return Estimate(rate, low if self.buyers else 0.0, high)

    @property
    def revenue_a_person(self) -> float:
        return self.revenue / self.people if self.people else math.nan


@dataclass(frozen=True)
class Lift:
    target: Arm
    control: Arm
    days: int
    """The number of days since the first person entered."""

    @property
    def has_an_interval(self) -> bool:
        """Whether there are enough buyers. A single one in control could otherwise make a difference look certain."""
        sizes, buyers = (self.target.people, self.control.people), self.target.buyers + self.control.buyers
        return buyers * min(sizes) >= _FEWEST_EXPECTED * sum(sizes) and self.control.buyers > 0

    @property
    def difference(self) -> Estimate:
        """The target's conversion rate minus the control's, with Newcombe's interval."""
        one, other = self.target.rate(), self.control.rate()
        gap = one.value - other.value
        below = math.hypot(one.value - one.low, other.high - other.value)
        return Estimate(gap, gap - below, gap + math.hypot(one.high - one.value, other.value - other.low))

    def relative(self, z: float = _Z_95) -> Estimate:
        """Return `target rate / control rate - 1`. Its interval contains 0 exactly when that of `difference` does."""
        one, other = self.target.rate(z), self.control.rate(z)
        value = _divided(one.value, other.value)
        return Estimate(value - 1, _lowest_ratio(one, other) - 1, _divided(1, _lowest_ratio(other, one)) - 1)

    @property
    def revenue(self) -> Estimate:
        """The difference in revenue per person. The variance is pooled, because control has too few buyers."""
        target, control = self.target, self.control
        people, gap = target.people + control.people, target.revenue_a_person - control.revenue_a_person
        if math.isnan(gap) or target.unvalued or control.unvalued:
            return Estimate(math.nan, math.nan, math.nan)
        variance = (target.squares + control.squares - (target.revenue + control.revenue) ** 2 / people) / (people - 1)
        margin = _Z_95 * math.sqrt(max(0, variance) * (1 / target.people + 1 / control.people))
        return Estimate(gap, gap - margin, gap + margin)

    def verdict(self, smallest: float) -> Verdict:
        """Return the verdict of Fisher's exact test. `smallest` is the smallest relative lift that matters."""
        if not (self.target.people and self.control.people):
            return Verdict.ONE_ARM
        table = [[arm.buyers, arm.people - arm.buyers] for arm in (self.target, self.control)]
        if fisher_exact(table).pvalue < _P_VERDICT:
            return Verdict.RAISES if self.difference.value > 0 else Verdict.LOWERS
        sure = self.relative(_Z_VERDICT)
        return Verdict.NO_EFFECT if -smallest < sure.low and sure.high < smallest else Verdict.TOO_EARLY

    def days_to_tell(self, smallest: float) -> int | None:
        """Return the days until the test has 80% power for a relative lift of `smallest`, at the buying rate so far.

        The result is 0 or less if it has that power already, and None if nobody has bought or an arm is empty.
        """
        buyers, people = self.target.buyers + self.control.buyers, self.target.people + self.control.people
        if not (buyers and self.target.people and self.control.people):
            return None
        # The share of the buyers who are in control, with no lift and with that one.
        without = self.control.people / people
        shares = (without, without / (without + (1 - without) * (1 + smallest)))
        spread = sum(
            z * math.sqrt(share * (1 - share)) for z, share in zip((_Z_VERDICT, _Z_POWER), shares, strict=True)
        )
        needed = (spread / (shares[0] - shares[1])) ** 2 * (1 - buyers / people)
        return math.ceil((needed - buyers) * self.days / buyers)


def _divided(above: float, below: float) -> float:
    return above / below if below else math.inf if above else math.nan


def _lowest_ratio(one: Estimate, other: Estimate) -> float:
    """Return the ratio r at which the lower bound of Newcombe's interval for `one - r * other` is 0."""
    above, below = one.low * (2 * one.value - one.low), other.high * (2 * other.value - other.high)
    product = one.value * other.value
    return above and above / (product + math.sqrt(max(0, product**2 - above * below)))
