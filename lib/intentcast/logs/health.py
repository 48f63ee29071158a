"""Compares a day's counts with the usual, to tell a broken feed from a quiet day."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from statistics import median

from intentcast.config.site import Nightly
from intentcast.errors import listing
from intentcast.warehouse.manifest import DayCounts, Manifest

UNREADABLE_REASONS = ("unreadable", "too_long", "not_utf8", "bad_time", "future_time", "no_event")

# A day below this share of the typical event's day, and below this many rows, holds only mistimed ones.
_STRAY, _STRAY_ROWS = 0.02, 200
# Visitors who refuse cookies have no id, so only rows beyond this multiple of their usual share are a fault.
_NO_VISITOR_SWING = 1.5


@dataclass
class Health:
    stops: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    too_unreadable: bool = False
    usual_events: float = 0


def logged_days(manifest: Manifest, settings: Nightly, until: date = date.max) -> list[date]:
    """The days that are wholly in the logs. On any other, a purchase could have gone unseen."""
    real, undated = real_days(manifest.dated(until)), _undated(manifest)
    # With no same weekday to go by, a small day may be an ordinary weekend.
    return [
        day
        for day in real
        if not _check(real[day], _usual(real, day), undated[day], settings, _same_weekday(real, day)).stops
    ]


def check_day(manifest: Manifest, day: date, settings: Nightly, lookback: int, loose_rows: int = 0) -> Health:
    """`loose_rows` came tonight in files of which no row had a usable time."""
    days = manifest.dated(day)
    counts, usual = days.get(day, DayCounts()), _usual(real_days(days), day)
    health = _check(counts, usual, loose_rows + _undated(manifest)[day], settings, usual)
    if counts.events and not counts.carts and (carts := _expected("carts", counts, usual)) >= 1:
        health.warnings.append(f"{day} has no cart events, where about {carts:,.0f} were expected. Check the tag.")

    logged = logged_days(manifest, settings, day)
    earlier = (day - timedelta(days=back) for back in range(lookback - 1, 0, -1))
    if missing := [other for other in earlier if logged and other > logged[0] and other not in logged]:
        health.warnings.append(
            f"Missing or incomplete in the look-back: {listing(missing, 8)}. Scores rest on what there is."
        )
    return health


def _check(
    counts: DayCounts, usual: list[DayCounts], undated: float, settings: Nightly, usual_in_size: list[DayCounts]
) -> Health:
    health = Health()
    faults = {reason: counts.rejected.get(reason, 0) for reason in UNREADABLE_REASONS}
    faults["without a usable time"] = round(undated)
    if usual:
        share = median(other.rejected.get("no_visitor", 0) / other.rows for other in usual)
        beyond = counts.rejected.get("no_visitor", 0) - _NO_VISITOR_SWING * share * counts.rows
        faults["more no_visitor than usual"] = max(0, round(beyond))
    percent = 100 * sum(faults.values()) / max(1, counts.rows + undated)
    if percent > settings.max_unreadable_percent:
        health.too_unreadable = True
        health.stops.append(
            f"{percent:.1f}% of the rows are unreadable, where {settings.max_unreadable_percent:g}% is allowed: "
            f"{listing(f'{count:,} {reason}' for reason, count in faults.items() if count)}."
        )

    size = health.usual_events = median(other.events for other in usual_in_size) if usual_in_size else 0
    if not counts.events:
        before = f", where {size:,.0f} are usual" if size else ""
        health.stops.append(f"There are no events{before}.")
    elif counts.events < size * settings.min_size_percent / 100:
        health.stops.append(f"There are {counts.events:,} events, where {size:,.0f} are usual.")

    # Offices close at weekends, so orders are compared only as sizes are.
    for kind, words, among in (
        ("purchases", "purchases", usual),
        ("page_views", "page views", usual),
        ("orders", "rows in the orders file", usual_in_size),
    ):
        if not getattr(counts, kind) and (expected := _expected(kind, counts, among)) >= settings.expected_purchases:
            health.stops.append(f"There are no {words}, where about {expected:,.0f} were expected.")
    return health


def _expected(kind: str, counts: DayCounts, usual: list[DayCounts]) -> float:
    return counts.events * sum(getattr(other, kind) for other in usual) / max(1, sum(other.events for other in usual))


def _undated(manifest: Manifest) -> dict[date, float]:
    shares: dict[date, float] = defaultdict(float)
    for entry in manifest.files.values():
        for day, share in entry.undated_share.items():
            shares[day] += share
    return shares


def days_without_carts(days: Mapping[date, DayCounts]) -> list[date]:
    """Days with under a twentieth of the carts that their size would suggest, on a site that has carts."""
    rate = sum(counts.carts for counts in days.values()) / max(1, sum(counts.events for counts in days.values()))
    return [day for day, counts in days.items() if rate * counts.events >= max(5, 20 * counts.carts)]


def real_days(days: Mapping[date, DayCounts]) -> dict[date, DayCounts]:
    """Without the days that hold only a few mistimed rows."""
    sizes = sorted(counts.events for counts in days.values())
    half, typical = sum(sizes) / 2, 0
    for typical in sizes:
        if (half := half - typical) <= 0:
            break
    return {day: counts for day, counts in days.items() if counts.events > min(_STRAY * typical, _STRAY_ROWS)}


def _same_weekday(days: Mapping[date, DayCounts], day: date) -> list[DayCounts]:
    return [days[other] for other in days if other < day and other.weekday() == day.weekday()][-4:]


def _usual(days: Mapping[date, DayCounts], day: date) -> list[DayCounts]:
    """The same weekday of the last four weeks, since weekends differ; failing that, the last seven days."""
    return _same_weekday(days, day) or [days[other] for other in days if other < day][-7:]
