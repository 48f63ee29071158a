from datetime import date, timedelta

import numpy as np
import pytest

from intentcast.config.site import Nightly
from intentcast.ingest.deliveries import note_version
from intentcast.ingest.feed_checks import check_day, days_with_unknown_outcomes, days_without_carts, logged_days
from intentcast.schemas import UNDATED
from intentcast.sources.files import LogFile
from intentcast.storage.manifest import DayCounts, Manifest, Part

TODAY = date(2025, 3, 29)


def counts(events=3000, purchases=20, carts=100, page_views=1000, **rejected):
    return DayCounts(
        accepted=events, events=events, page_views=page_views, carts=carts, purchases=purchases, rejected=rejected
    )


def four_weeks(usual):
    return {TODAY - timedelta(back): usual for back in range(28, 0, -1)}


def health(today, usual=None):
    days = four_weeks(usual or counts()) | ({TODAY: today} if today else {})
    return check_day(Manifest(days=days), TODAY, Nightly(), lookback=28)


@pytest.mark.parametrize(
    ("today", "stop"),
    [
        (None, "There are no events, where 3,000 are usual."),
        (counts(events=999), "There are 999 events, where 3,000 are usual."),
        (counts(unreadable=100, bad_time=70), "5.4% of the rows are unreadable, where 5% is allowed: 100 unreadable"),
        (counts(events=500, no_visitor=2500), "where 3,000 are usual. Another 2,500 rows have no visitor."),
        (counts(purchases=0), "There are no purchases, where about 20 were expected."),
        (counts(page_views=0), "There are no page views, where about 1,000 were expected."),
    ],
)
def test_a_broken_feed_is_stopped_with_what_is_usual(today, stop):
    [found] = health(today).stops

    assert stop in found


@pytest.mark.parametrize(
    ("today", "usual"),
    [
        (counts(events=1000), counts()),
        (counts(unreadable=150, bot=9000, duplicate=3000), counts()),
        (counts(purchases=0), counts(purchases=2)),
        (counts(no_visitor=1200), counts(no_visitor=1000)),
    ],
)
def test_an_ordinary_day_goes_on_without_a_word(today, usual):
    found = health(today, usual)

    assert (found.stops, found.warnings) == ([], [])


def test_a_day_without_carts_warns_and_is_reported_for_training():
    found = health(counts(carts=0))

    assert found.stops == []
    assert "no cart events, where about 100 were expected" in found.warnings[0]
    assert days_without_carts(four_weeks(counts()) | {TODAY: counts(carts=1)}) == [TODAY]
    assert days_without_carts(four_weeks(counts(carts=0))) == []


def test_a_missing_earlier_day_is_named_and_does_not_stop_the_night():
    days = four_weeks(counts()) | {TODAY: counts()}
    del days[date(2025, 3, 20)]

    found = check_day(Manifest(days=days), TODAY, Nightly(), lookback=28)

    assert found.stops == []
    assert "2025-03-20" in found.warnings[0]


def test_a_site_that_is_quiet_at_weekends_is_compared_with_its_weekends():
    days = {day: counts(events=300 if day.weekday() > 4 else 3000) for day in [*four_weeks(None), TODAY]}

    assert TODAY.weekday() == 5
    assert check_day(Manifest(days=days), TODAY, Nightly(), lookback=28).stops == []
    assert logged_days(Manifest(days=days), Nightly()) == list(days)


def test_stray_and_partial_days_do_not_count_as_logged():
    strays = {date(2024, 1, 1) + timedelta(n): counts(events=2) for n in range(60)}

    found = logged_days(Manifest(days=strays | four_weeks(counts()) | {TODAY: counts(events=500)}), Nightly())

    assert found == list(four_weeks(None))


def test_rows_without_a_time_in_one_growing_file_count_against_the_day_that_brought_them():
    manifest = Manifest(days=four_weeks(counts()) | {TODAY: counts(events=2400)})
    file = LogFile("file:///all.csv", "all.csv", 1, "")
    before = dict.fromkeys(four_weeks(None), Part(rows=3000, checksum=0)) | {UNDATED: Part(rows=28, checksum=0)}
    note_version(manifest, "all.csv", file, before, corrects=False)
    grown = before | {TODAY: Part(rows=2400, checksum=0), UNDATED: Part(rows=628, checksum=0)}
    note_version(manifest, "all.csv", file, grown, corrects=True)

    [stop] = check_day(manifest, TODAY, Nightly(), lookback=28).stops

    assert "20.0% of the rows are unreadable, where 5% is allowed: 600 without a usable time" in stop


@pytest.mark.parametrize("broken", [counts(purchases=0), counts(unreadable=2000)])
def test_a_day_that_would_stop_its_night_gives_no_labels_and_is_named_the_night_after(broken):
    manifest = Manifest(days=four_weeks(counts()) | {TODAY: broken, TODAY + timedelta(1): counts()})

    assert TODAY not in logged_days(manifest, Nightly())
    assert str(TODAY) in check_day(manifest, TODAY + timedelta(1), Nightly(), lookback=28).warnings[0]


def test_one_huge_day_does_not_make_the_others_strays():
    days = four_weeks(counts()) | {TODAY: counts(events=1_000_000)}

    assert logged_days(Manifest(days=days), Nightly()) == list(days)


def test_a_phone_order_does_not_hide_a_dead_purchase_tag():
    assert "no purchases" in health(counts(purchases=0).model_copy(update={"orders": 1})).stops[0]


def by_hour(visitors, **fields):
    return counts(events=10 * sum(visitors), **fields).model_copy(update={"hourly_visitors": visitors})


def test_a_day_whose_logs_end_in_the_afternoon_stops_the_night_and_gives_no_labels():
    usual, cut = by_hour([9] * 15 + [18] * 9), by_hour([9] * 15 + [0] * 8 + [1])

    assert round(cut.events / usual.events, 1) == 0.5
    assert health(cut, usual).stops == ["The logs end before 15:00, and 55% of a day's visits usually come later."]
    assert TODAY not in logged_days(Manifest(days=four_weeks(usual) | {TODAY: cut}), Nightly())


@pytest.mark.parametrize(
    ("today", "usual"),
    [
        ([4] * 15 + [8] * 9, [9] * 15 + [18] * 9),
        ([0] * 8 + [30] * 10 + [0] * 6, [0] * 8 + [30] * 10 + [2] * 6),
        ([1] * 15 + [0] * 9, [1] * 24),
    ],
    ids=["quiet all day", "office hours", "tiny site"],
)
def test_a_quiet_evening_is_no_early_end(today, usual):
    assert health(by_hour(today), by_hour(usual)).stops == []


def after(*later, usual):
    """Four usual weeks, and then these days from today on."""
    return Manifest(days=four_weeks(usual) | {TODAY + timedelta(n): one for n, one in enumerate(later)})


def stopped(manifest):
    return [day for day in manifest.days if check_day(manifest, day, Nightly(), lookback=28).stops]


@pytest.mark.parametrize(("usual", "left", "first_stop"), [(8, 0, 1), (100, 0, 0), (100, 2, 0), (3, 0, 3)])
def test_a_dead_tag_gives_no_labels_and_stops_every_night_for_five_weeks(usual, left, first_stop):
    dead = [TODAY + timedelta(n) for n in range(35)]
    manifest = after(*[counts(purchases=left)] * 35, counts(purchases=usual), usual=counts(purchases=usual))

    assert stopped(manifest) == dead[first_stop:]
    assert "purchases since 2025-03-29, where about" in check_day(manifest, dead[9], Nightly(), 28).stops[0]
    assert days_with_unknown_outcomes(manifest, Nightly()) == set(dead)
    for night in dead[usual < 8 :]:
        assert logged_days(manifest, Nightly(), night) == list(four_weeks(None))


def test_the_days_on_which_a_tag_broke_and_was_mended_give_no_labels_either():
    manifest = after(*(counts(purchases=n) for n in (60, 0, 0, 30, 100)), usual=counts(purchases=100))

    assert days_with_unknown_outcomes(manifest, Nightly()) == {TODAY + timedelta(n) for n in range(4)}


def test_logs_that_begin_with_a_dead_tag_give_no_labels_until_it_works():
    manifest = after(*[counts(purchases=8)] * 7, usual=counts(purchases=0))

    assert days_with_unknown_outcomes(manifest, Nightly()) == set(four_weeks(None))


def test_a_day_without_purchases_is_in_doubt_only_until_the_next_purchase():
    manifest = after(counts(purchases=0), counts(purchases=4), usual=counts(purchases=4))

    assert days_with_unknown_outcomes(manifest, Nightly(), TODAY) == {TODAY}
    assert (days_with_unknown_outcomes(manifest, Nightly()), stopped(manifest)) == (set(), [])


def test_a_day_whose_orders_still_wait_gives_no_labels():
    manifest = after(counts(), usual=counts())
    note_version(manifest, "orders/late.csv", LogFile("", "late.csv", 1, ""), {TODAY: Part(rows=1, checksum=0)}, False)

    assert days_with_unknown_outcomes(manifest, Nightly()) == {TODAY}


@pytest.mark.parametrize(("reason", "lost"), [("no_consent", 900), ("no_consent", 2400), ("no_visitor", 900)])
def test_the_nights_run_after_a_consent_banner_takes_the_ids_off_many_rows(reason, lost):
    manifest = after(*[counts(events=3000 - lost, **{reason: lost})] * 28, usual=counts())

    warnings = [text for day in manifest.days for text in check_day(manifest, day, Nightly(), 28).warnings]

    assert (stopped(manifest), logged_days(manifest, Nightly())) == ([], list(manifest.days))
    assert len(warnings) == (4 if reason == "no_visitor" else 0)
    assert all("900 more no_visitor rows than usual" in text for text in warnings[:1])


@pytest.mark.parametrize("purchases", [0.3, 1, 3, 8, 100])
def test_four_months_of_sound_days_stops_no_night_and_keeps_nearly_all_its_labels(purchases):
    dice, days = np.random.default_rng(1), {}
    for day in (TODAY + timedelta(n) for n in range(120)):
        level = dice.gamma(50, 1 / 50) * (0.6 if day.weekday() > 4 else 1)
        visitors = dice.poisson(level * 4 * purchases**0.5 * np.repeat([0.2, 1, 1.5, 1], 6))
        days[day] = by_hour(visitors.tolist(), purchases=int(dice.poisson(level * purchases)))

    assert stopped(Manifest(days=days)) == []
    assert len(logged_days(Manifest(days=days), Nightly())) >= 113
