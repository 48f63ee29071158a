from datetime import date, timedelta

import pytest

from intentcast.config.site import Nightly
from intentcast.config.sources import Logs
from intentcast.ingest.feed_checks import check_day, delivered_days, logged_days
from intentcast.ingest.only_orders import holds_only_orders
from intentcast.storage.manifest import DayCounts, FileEntry, Manifest, Part

MONDAY, FRIDAY = date(2025, 1, 6), date(2025, 3, 7)
SATURDAY, SUNDAY = FRIDAY + timedelta(1), FRIDAY + timedelta(2)


def between(first, last):
    return [first + timedelta(offset) for offset in range((last - first).days + 1)]


def shop(last=FRIDAY, closed=(), waiting=(), orders=50):
    """A shop that takes as many `orders` on every day but Saturdays and those on which it is `closed`."""
    days = [day for day in between(MONDAY, last) if day.weekday() != 5 and day not in closed]
    entry = FileEntry(
        identity="logs/a", name="a", size=1, modified="", holds=dict.fromkeys(waiting, Part(rows=1, checksum=0))
    )
    return Manifest(
        days=dict.fromkeys(days, DayCounts(accepted=orders, orders=orders)), files={"1": entry}, has_only_orders=True
    )


def checked(manifest, day):
    health = check_day(manifest, day, Nightly(), lookback=28)
    return health.stops, health.warnings


def test_every_day_from_the_first_order_to_the_last_is_labelled_whatever_its_size():
    manifest = shop(closed=between(date(2025, 1, 20), date(2025, 1, 30)))
    manifest.days[FRIDAY] = DayCounts(accepted=1, orders=1)

    assert logged_days(manifest, Nightly(), until=SUNDAY) == between(MONDAY, FRIDAY)
    assert logged_days(manifest.of("renewal"), Nightly(), date(2025, 1, 25)) == between(MONDAY, date(2025, 1, 25))
    assert checked(manifest, FRIDAY - timedelta(1)) == ([], [])
    stops, [warning] = checked(manifest, FRIDAY)
    assert not stops
    assert "number 1, where 50 are usual" in warning


def test_an_order_dated_years_too_early_adds_no_days():
    manifest = shop()
    manifest.days[date(2001, 1, 1)] = DayCounts(accepted=1, orders=1)

    assert logged_days(manifest, Nightly()) == between(MONDAY, FRIDAY)


def test_a_day_that_is_unread_or_unreadable_is_no_day_without_trade():
    unread, unreadable = date(2025, 2, 3), date(2025, 2, 4)
    manifest = shop(closed=[unread], waiting=[unread])
    manifest.days[unreadable] = DayCounts(accepted=40, orders=40, rejected={"unreadable": 10})

    assert set(between(MONDAY, FRIDAY)) - set(logged_days(manifest, Nightly())) == {unread, unreadable}
    assert "20.0% of the rows are unreadable" in checked(manifest, unreadable)[0][0]


def test_a_night_after_the_last_order_passes_only_while_the_silence_is_usual():
    [stop], _ = checked(shop(), SUNDAY)

    assert checked(shop(), SATURDAY) == ([], [])
    assert "no orders after Friday, 2025-03-07, where about 50 were expected. A delivery may be missing." in stop
    assert delivered_days(shop(), Nightly(), SUNDAY + timedelta(7)) == between(MONDAY, SATURDAY)
    assert logged_days(shop(), Nightly(), SATURDAY)[-1] == FRIDAY


def test_one_holiday_or_a_first_week_makes_no_silence_usual():
    holiday, thursday = shop(last=date(2025, 1, 30), closed=[date(2025, 1, 17)]), shop(last=date(2025, 1, 9))

    assert "about 50 were expected" in checked(holiday, date(2025, 1, 31))[0][0]
    assert "no earlier week" in checked(thursday, date(2025, 1, 10))[0][0]
    assert checked(thursday, MONDAY - timedelta(1))[0] == ["There are no orders up to that day."]


def test_a_small_shop_may_be_silent_for_as_long_as_chance_explains():
    steady, sparse = shop(orders=2), shop(orders=2, closed=between(MONDAY, FRIDAY)[1::4])

    assert "although earlier weeks had orders" in checked(steady, SUNDAY)[0][0]
    assert checked(sparse, SUNDAY + timedelta(2)) == ([], [])
    assert checked(sparse, SUNDAY + timedelta(5))[0]


def test_an_unusual_silence_is_only_a_warning_once_later_orders_have_been_delivered():
    manifest = shop(waiting=[SUNDAY + timedelta(2)])

    stops, [warning] = checked(manifest, SUNDAY)

    assert not stops
    assert "no orders after Friday" in warning
    assert logged_days(manifest, Nightly())[-1] == SUNDAY + timedelta(1)


@pytest.mark.parametrize(
    ("events", "page_views", "purchases", "expected"),
    [(100, 0, 90, True), (100, 1, 99, False), (100, 0, 2, False), (0, 0, 0, False)],
    ids=["orders and refunds", "a page view", "views under another name", "logs not yet delivered"],
)
def test_logs_hold_only_orders_if_most_events_are_purchases(events, page_views, purchases, expected):
    assert holds_only_orders(Logs(path="logs", format="table"), events, page_views, purchases) is expected
