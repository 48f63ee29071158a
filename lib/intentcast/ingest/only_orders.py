"""The calendar and the feed check of a site with only orders, where a day without rows may be one without trade."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from itertools import pairwise, takewhile
from math import prod
from statistics import mean, median

from intentcast.config.site import Nightly
from intentcast.config.sources import Logs
from intentcast.schemas import UNDATED
from intentcast.storage.manifest import Manifest

_DAY = timedelta(days=1)
_WEEKS_COMPARED = 26
# A silence that is less likely than this is unusual, however few orders the shop has.
_LEAST_CHANCE = 0.001
# Even a seasonal shop trades once a year, so rows before a longer silence have wrong dates.
_LONGEST_CLOSURE = timedelta(days=366)


def holds_only_orders(logs: Logs, events: int, page_views: int, purchases: int) -> bool:
    """Return whether a site with these counts of logged events has only orders.

    Where most events are not purchases, the page views are more likely to have a name that the settings lack.
    """
    return logs.is_absent or (not page_views and 0 < events <= 2 * purchases)


def ingested_days(manifest: Manifest) -> list[date]:
    """Return the days that have rows in the warehouse, in order. A rejected row, such as a guest's order, counts."""
    return [day for day, counts in manifest.dated().items() if counts.rows]


def trading_days(manifest: Manifest) -> dict[date, int]:
    """Return the size of each day for which any row was delivered, whether or not it has been ingested."""
    sizes: Counter[date] = Counter()
    for entry in manifest.files.values():
        sizes.update({day: part.rows for day, part in entry.holds.items() if day != UNDATED})
    return dict(sizes) | {day: manifest.days[day].accepted for day in ingested_days(manifest)}


def calendar(manifest: Manifest, until: date) -> list[date]:
    """Return the ingested days up to `until`, and the days without trade that a later order has confirmed."""
    if not (days := ingested_days(manifest)):
        return []
    first = max((after for before, after in pairwise(days) if after - before > _LONGEST_CLOSURE), default=days[0])
    # One order with a late date must not discard those before it.
    if 2 * days.index(first) > len(days):
        first = days[0]
    next_delivered = min((day for day in trading_days(manifest) if day > days[-1]), default=days[-1] + _DAY)
    return _between(first, min(next_delivered - _DAY, until))


def quiet_days_after(manifest: Manifest, last: date, until: date, settings: Nightly) -> list[date]:
    """Return the days without orders that follow `last`, up to `until` and for as long as their silence is usual."""
    trading = trading_days(manifest)
    days = _between(last + _DAY, until)
    return list(takewhile(lambda day: day not in trading and not unusual_silence(trading, day, settings), days))


def unusual_silence(trading: Mapping[date, int], day: date, settings: Nightly) -> str | None:
    """Describe the days without orders that end on `day`. Return None if it has orders, or the silence is usual."""
    if day in trading:
        return None
    if not (last := max((other for other in trading if other < day), default=None)):
        return "There are no orders up to that day."

    silence = f"There are no orders after {last:%A}, {last}"
    earlier = [_same_weekdays(trading, silent, last) for silent in _between(last + _DAY, day)]
    if not all(earlier):
        return f"{silence}, and there is no earlier week to compare with. A delivery may be missing."
    if (expected := sum(median(sizes) for sizes in earlier)) >= settings.expected_purchases:
        return f"{silence}, where about {expected:,.0f} were expected. A delivery may be missing."
    if prod(mean(not size for size in sizes) for sizes in earlier) < _LEAST_CHANCE:
        return f"{silence}, although earlier weeks had orders on those weekdays. A delivery may be missing."
    return None


def unusual_size(trading: Mapping[date, int], day: date, settings: Nightly) -> str | None:
    """Describe a day that has some orders, but far fewer than usual. Return None for any other day."""
    usual = median(_same_weekdays(trading, day, day - _DAY) or [0])
    if usual >= settings.expected_purchases and trading.get(day, usual) < usual * settings.min_size_percent / 100:
        return f"The orders of {day} number {trading[day]:,}, where {usual:,.0f} are usual. Check that all have come."
    return None


def _same_weekdays(trading: Mapping[date, int], day: date, last: date) -> list[int]:
    """Return the sizes of the latest days up to `last` that fall on the same weekday as `day`."""
    latest, first = last - (last - day).days % 7 * _DAY, min(trading, default=date.max)
    days = (latest - timedelta(weeks=weeks) for weeks in range(_WEEKS_COMPARED))
    return [trading.get(other, 0) for other in days if other >= first]


def _between(first: date, last: date) -> list[date]:
    return [first + offset * _DAY for offset in range((last - first).days + 1)]
