"""Compares a day's counts with those of earlier days, to distinguish a broken feed from a quiet day."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from statistics import median

from intentcast.config.site import Nightly
from intentcast.errors import listing
from intentcast.ingest import only_orders
from intentcast.ingest.outages import Kind, Outage, find_outages
from intentcast.sources.rows import NO_CONSENT
from intentcast.storage.manifest import DayCounts, Manifest

UNREADABLE_REASONS = ("unreadable", "too_long", "not_utf8", "bad_time", "future_time", "no_event")

# A day holds only rows with wrong timestamps if events <= min(_STRAY * a typical day's events, _STRAY_ROWS).
_STRAY, _STRAY_ROWS = 0.02, 200
# Visitors who refuse cookies have no id, so only rows beyond this multiple of their usual share cause a warning.
_NO_VISITOR_TOLERANCE = 1.5
# A day's logs are truncated if its last hours usually have at least _EVENING_SHARE of its visitors and at least
# _EVENING_VISITORS, but now have at most _EVENING_LEFT of the expected number.
_EVENING_SHARE, _EVENING_VISITORS, _EVENING_LEFT = 0.1, 20, 0.05
# An outage withholds labels once its evidence reaches this fraction of the threshold that stops a night. The first
# fraction is for an outage that has ended, and the second for an ongoing one.
_ENDED_OUTAGE_FRACTION, _ONGOING_OUTAGE_FRACTION = 0.6, 0.3

_KIND_NAMES: dict[Kind, str] = {"purchases": "purchases", "orders": "rows in the orders file"}


@dataclass
class Health:
    """The result of a day's feed check. `stops` are the faults that prevent publishing."""

    stops: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    too_unreadable: bool = False
    usual_events: float = 0


def covered_days(manifest: Manifest, until: date = date.max) -> list[date]:
    """Return the days that the logs cover, in order. With only orders, those include the days without trade."""
    if manifest.has_only_orders:
        return only_orders.calendar(manifest, until)
    return list(without_stray_days(manifest.dated(until)))


def delivered_days(manifest: Manifest, settings: Nightly, until: date) -> list[date]:
    """Return the covered days and, with only orders, the days after the last order while their silence is usual."""
    days = covered_days(manifest, until)
    if manifest.has_only_orders and days:
        return days + only_orders.quiet_days_after(manifest, days[-1], until, settings)
    return days


def logged_days(manifest: Manifest, settings: Nightly, until: date = date.max) -> list[date]:
    """Return the days whose outcomes are known. Training and live accuracy take their labels only from these."""
    unknown = days_with_unknown_outcomes(manifest, settings, until)
    return [day for day in covered_days(manifest, until) if day not in unknown]


def days_with_unknown_outcomes(manifest: Manifest, settings: Nightly, until: date = date.max) -> set[date]:
    """Return the days that may lack purchases, because of incomplete logs, uningested orders or a tracking outage."""
    if manifest.has_only_orders:
        undated, days = _undated(manifest), manifest.dated(until)
        unreadable = {day for day, counts in days.items() if _check_readable(counts, undated[day], settings).stops}
        unread = only_orders.trading_days(manifest).keys() - only_orders.ingested_days(manifest)
        return unreadable | (unread | manifest.days_lacking_orders()).intersection(covered_days(manifest, until))
    real, limit = without_stray_days(manifest.dated(until)), settings.expected_purchases
    unknown = _incomplete_days(manifest, real, settings) | (manifest.days_lacking_orders() & real.keys())
    for kind in _KIND_NAMES:
        for outage in _outages(real, kind, settings):
            if outage.evidence >= _ONGOING_OUTAGE_FRACTION * limit:
                unknown |= {*outage.expected, *outage.edges}
    return unknown


def check_day(manifest: Manifest, day: date, settings: Nightly, lookback: int, loose_rows: int = 0) -> Health:
    """Run the feed checks on `day`, and warn of missing days among the last `lookback`.

    `loose_rows` counts the rows delivered in this run in files where no row had a usable time.
    """
    if manifest.has_only_orders:
        return _check_orders(manifest, day, settings, loose_rows)
    days = manifest.dated(day)
    real = without_stray_days(days)
    counts, usual = days.get(day, DayCounts()), _usual(real, day)
    health = _check(counts, usual, loose_rows + _undated(manifest)[day], settings, usual)
    broken = _incomplete_days(manifest, real, settings)
    for kind in _KIND_NAMES:
        for outage in _outages(real, kind, settings):
            if outage.evidence < settings.expected_purchases:
                continue
            broken |= outage.expected.keys()
            if day in outage.expected:
                # A small site's orders file may come only once a week.
                is_stop = kind == "purchases" or outage.expected[day] >= settings.expected_purchases
                (health.stops if is_stop else health.warnings).append(_described(outage, kind))

    if counts.events and not counts.carts and (carts := _expected("carts", counts, usual)) >= 1:
        health.warnings.append(f"{day} has no cart events, where about {carts:,.0f} were expected. Check the tag.")
    if beyond := _more_without_visitor(counts, [real[other] for other in real if other < day][-7:], settings):
        health.warnings.append(
            f"{day} has {beyond:,} more no_visitor rows than usual. A new consent banner can cause that. "
            "If there is none, check that the tag still sets its id."
        )

    logged = [other for other in real if other not in broken]
    earlier = (day - timedelta(days=back) for back in range(lookback - 1, 0, -1))
    if missing := [other for other in earlier if logged and other > logged[0] and other not in logged]:
        health.warnings.append(
            f"Missing or incomplete in the look-back: {listing(missing, 8)}. "
            "The scores do not count the visits that are missing. Deliver those days if you can."
        )
    return health


def _check_orders(manifest: Manifest, day: date, settings: Nightly, loose_rows: int) -> Health:
    """Check a day of a site with only orders. It may have any size, but must not be the silence of a late delivery."""
    health = _check_readable(manifest.days.get(day, DayCounts()), loose_rows + _undated(manifest)[day], settings)
    trading = only_orders.trading_days(manifest)
    if silence := only_orders.unusual_silence(trading, day, settings):
        has_resumed = bool(trading) and min(trading) < day < max(trading)
        (health.warnings if has_resumed else health.stops).append(silence)
    if small := only_orders.unusual_size(trading, day, settings):
        health.warnings.append(small)
    return health


def _incomplete_days(manifest: Manifest, real: Mapping[date, DayCounts], settings: Nightly) -> set[date]:
    undated = _undated(manifest)
    # Size is compared only with the same weekday, because a small day may be an ordinary weekend.
    return {
        day
        for day in real
        if _check(real[day], _usual(real, day), undated[day], settings, _same_weekday(real, day)).stops
    }


def _outages(real: Mapping[date, DayCounts], kind: Kind, settings: Nightly) -> list[Outage]:
    return find_outages(real, kind, _ENDED_OUTAGE_FRACTION * settings.expected_purchases)


def _described(outage: Outage, kind: Kind) -> str:
    found = f"only {outage.found:,}" if outage.found else "no"
    since = f" since {min(outage.expected)}" if len(outage.expected) > 1 else ""
    return (
        f"There are {found} {_KIND_NAMES[kind]}{since}, where about {sum(outage.expected.values()):,.0f} were expected."
    )


def _check_readable(counts: DayCounts, undated: float, settings: Nightly) -> Health:
    health = Health()
    faults = {reason: counts.rejected.get(reason, 0) for reason in UNREADABLE_REASONS}
    faults["without a usable time"] = round(undated)
    percent = 100 * sum(faults.values()) / max(1, counts.rows + undated)
    if percent > settings.max_unreadable_percent:
        health.too_unreadable = True
        health.stops.append(
            f"{percent:.1f}% of the rows are unreadable, where {settings.max_unreadable_percent:g}% is allowed: "
            f"{listing(f'{count:,} {reason}' for reason, count in faults.items() if count)}."
        )
    return health


def _check(
    counts: DayCounts, usual: list[DayCounts], undated: float, settings: Nightly, usual_in_size: list[DayCounts]
) -> Health:
    """Return the faults of a single day: unreadable rows, too few events, an early end or no page views."""
    health = _check_readable(counts, undated, settings)
    size = health.usual_events = median(other.events for other in usual_in_size) if usual_in_size else 0
    lost_ids = counts.rejected.get("no_visitor", 0)
    also = f" Another {lost_ids:,} rows have no visitor." if lost_ids > counts.events else ""
    if not counts.events:
        before = f", where {size:,.0f} are usual" if size else ""
        health.stops.append(f"There are no events{before}.{also}")
    # Rows rejected for lack of consent count here, because they show that the feed itself is complete.
    elif counts.events + counts.rejected.get(NO_CONSENT, 0) < size * settings.min_size_percent / 100:
        health.stops.append(f"There are {counts.events:,} events, where {size:,.0f} are usual.{also}")
    elif settings.min_size_percent and (ending := _early_end(counts, usual)):
        hour, share = ending
        health.stops.append(f"The logs end before {hour:02}:00, and {share:.0%} of a day's visits usually come later.")

    if not counts.page_views and (expected := _expected("page_views", counts, usual)) >= settings.expected_purchases:
        health.stops.append(f"There are no page views, where about {expected:,.0f} were expected.")
    return health


def _early_end(counts: DayCounts, usual: list[DayCounts]) -> tuple[int, float] | None:
    """Return the hour from which traffic is abnormally near zero, and the share of visitors usually after it."""
    today, others = counts.hourly_visitors, [other.hourly_visitors for other in usual if any(other.hourly_visitors)]
    for hour in range(1, 24) if today and others else ():
        before, after = median(sum(one[:hour]) for one in others), median(sum(one[hour:]) for one in others)
        expected = after * min(1, sum(today[:hour]) / max(1, before))
        is_busy = expected >= _EVENING_VISITORS and after >= _EVENING_SHARE * (before + after)
        is_silent = sum(today[hour:]) <= _EVENING_LEFT * expected and today[hour] <= _EVENING_LEFT * max(today)
        if before and is_busy and is_silent:
            return hour, after / (before + after)
    return None


def _more_without_visitor(counts: DayCounts, recent: list[DayCounts], settings: Nightly) -> int:
    """Return the number of rows without a visitor beyond their usual share, or 0 if too few for a warning."""
    if not recent:
        return 0
    share = median(other.rejected.get("no_visitor", 0) / other.rows for other in recent)
    beyond = counts.rejected.get("no_visitor", 0) - _NO_VISITOR_TOLERANCE * share * counts.rows
    return round(beyond) if 100 * beyond > settings.max_unreadable_percent * counts.rows else 0


def _expected(kind: str, counts: DayCounts, usual: list[DayCounts]) -> float:
    return counts.events * sum(getattr(other, kind) for other in usual) / max(1, sum(other.events for other in usual))


def _undated(manifest: Manifest) -> dict[date, float]:
    shares: dict[date, float] = defaultdict(float)
    for entry in manifest.files.values():
        for day, share in entry.undated_share.items():
            shares[day] += share
    return shares


def days_without_carts(days: Mapping[date, DayCounts]) -> list[date]:
    """Return the days with at most 5% of the carts expected for their size, where at least 5 are expected."""
    rate = sum(counts.carts for counts in days.values()) / max(1, sum(counts.events for counts in days.values()))
    return [day for day, counts in days.items() if rate * counts.events >= max(5, 20 * counts.carts)]


def without_stray_days(days: Mapping[date, DayCounts]) -> dict[date, DayCounts]:
    """Return `days` without those that hold only a few rows with wrong timestamps."""
    sizes = sorted(counts.events for counts in days.values())
    half, typical = sum(sizes) / 2, 0
    for typical in sizes:
        if (half := half - typical) <= 0:
            break
    return {day: counts for day, counts in days.items() if counts.events > min(_STRAY * typical, _STRAY_ROWS)}


def _same_weekday(days: Mapping[date, DayCounts], day: date) -> list[DayCounts]:
    return [days[other] for other in days if other < day and other.weekday() == day.weekday()][-4:]


def _usual(days: Mapping[date, DayCounts], day: date) -> list[DayCounts]:
    """Return the baseline days: the last four of the same weekday, since weekends differ, or else the last seven."""
    return _same_weekday(days, day) or [days[other] for other in days if other < day][-7:]
