import os
import random
from datetime import timedelta

import pyarrow.parquet as pq
import pytest

from intentcast.errors import UserError
from tests.rows import at, day
from tests.shop import Shop, contents, intentcast


def test_a_session_across_midnight_keeps_its_day_and_id_from_one_night_to_the_next(shop):
    shop.deliver("03-01", ann=["23:50"])
    shop.ingest("03-01")
    first_id = shop.table("sessions", "session_id")
    shop.deliver("03-02", ann=["00:10"])
    shop.ingest("03-02")

    assert (shop.sessions("03-01"), shop.sessions("03-02")) == ([("ann", "23:50", "00:10", 2)], [])
    assert shop.table("sessions", "session_id") == first_id
    assert pq.read_table(shop.warehouse / "sessions/day=2025-03-02").num_rows == 0


def test_a_late_event_joins_the_sessions_on_either_side_even_once_their_file_is_archived(shop):
    shop.deliver("03-01", ann=["10:00", "10:50"])
    shop.ingest("03-01")
    assert len(shop.sessions("03-01")) == 2

    (shop.logs / "03-01.csv").unlink()
    shop.deliver("03-03", ann=["03-01 10:25"])
    shop.ingest("03-03")

    assert shop.sessions("03-01") == [("ann", "10:00", "10:50", 3)]
    with pytest.raises(UserError, match=r"(?s)would lose the rows.*03-01.csv.*--drop-missing"):
        shop.sessionize(rebuild=True)
    shop.sessionize(rebuild=True, drop_missing=True)
    assert shop.sessions("03-01") == [("ann", "10:25", "10:25", 1)]


def test_a_corrected_file_replaces_the_last_under_its_own_name_or_a_new_one(shop):
    shop.deliver("03-01", ann=["10:00"], typo=["10:30"], bob=["11:00"])
    shop.deliver("03-02", "bob,never,view,/,", ann=["10:00"], typo=["10:30"], bob=["11:00"])
    shop.deliver("03-03", typo=["10:30"])
    shop.sessionize()

    shop.deliver("03-01", ann=["10:00"], cat=["10:30"])
    (shop.logs / "03-02.csv").unlink()
    shop.deliver("03-02", name="03-02 again.csv", ann=["10:00"], cat=["10:30"], bob=["11:00"])
    shop.deliver("03-03")
    record = shop.sessionize()

    visitors = [[one[0] for one in shop.sessions(on)] for on in ("03-01", "03-02", "03-03")]
    assert visitors == [["ann", "cat"], ["ann", "bob", "cat"], []]
    assert (record.rows_read, record.rows_accepted, record.rows_rejected) == (5, 5, {})


def test_an_export_that_overwrites_one_name_each_day_loses_no_history(shop):
    shop.deliver("03-01", name="latest.csv", ann=["10:00"], bob=["10:00"], cat=["10:00", "03-02 08:00"])
    shop.ingest("03-01")
    shop.deliver("03-02", name="latest.csv", ann=["03-01 10:10", "10:00", "10:01"])
    shop.ingest("03-02")

    assert shop.sessions("03-01") == [
        ("ann", "10:00", "10:10", 2),
        ("bob", "10:00", "10:00", 1),
        ("cat", "10:00", "10:00", 1),
    ]

    assert shop.sessions("03-02") == [("ann", "10:00", "10:01", 2), ("cat", "08:00", "08:00", 1)]


def test_ga4s_final_file_replaces_its_intraday_file(shop):
    def deliver(name, *visitors):
        line = '{"user_pseudo_id": "%s", "event_timestamp": "1740823200000000", "event_name": "view"}\n'
        (shop.logs / name).write_text("".join(line % visitor for visitor in visitors))

    shop.settings["logs"] = {"path": "logs", "format": "ga4"}
    shop.set()
    deliver("events_intraday_20250301.json", "ann", "provisional")
    shop.sessionize()
    deliver("events_20250301.json", "ann", "bob")
    shop.sessionize()

    assert (shop.table("events", "visitor_id"), shop.table("rejected")) == ([("ann",), ("bob",)], [])


def test_rows_later_than_the_window_are_reported_with_the_command_that_takes_them_in(shop):
    shop.deliver("03-01", ann=["10:00"])
    shop.ingest("03-01")
    shop.deliver("03-05", ann=["03-01 10:25", "09:00"], bob=["03-02 09:00"])
    record = shop.ingest("03-05")

    assert "1 on 2025-03-01. `intentcast sessionize --from 2025-03-01 --until 2025-03-01`" in record.warnings[-1]
    assert shop.sessions("03-01") == [("ann", "10:00", "10:00", 1)]
    assert shop.sessions("03-02") == [("bob", "09:00", "09:00", 1)]

    (shop.logs / "03-05.csv").unlink()
    shop.sessionize(first=day("03-01"), until=day("03-01"))
    assert shop.sessions("03-01") == [("ann", "10:00", "10:25", 2)]

    shop.sessionize(withdrawn=["03-05.csv"])
    assert shop.table("events", "visitor_id", "file") == [("ann", "03-01.csv")]


def test_a_night_reads_no_old_file_and_rewrites_no_distant_day(shop):
    shop.deliver("03-01", ann=["10:00"])
    shop.deliver("03-02", ann=["10:00"])
    shop.sessionize()
    before = contents(shop.warehouse)

    # One file is unreadable behind an unchanged size and time. Another is only copied anew.
    old, stat = shop.logs / "03-01.csv", (shop.logs / "03-01.csv").stat()
    old.write_bytes(b"\0" * stat.st_size)
    os.utime(old, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    shop.deliver("03-02", ann=["10:00"])
    shop.deliver("03-09", ann=["10:00"])
    record = shop.ingest("03-09")

    after = contents(shop.warehouse)
    assert record.rows_read == 1
    assert not any("left out" in warning for warning in record.warnings)
    assert all(after[name] == content for name, content in before.items() if "day=2025" in name)


def test_every_row_is_accepted_or_rejected_with_its_reason_and_place(shop, capsys):
    shop.deliver(
        "03-01",
        "ann,2025-03-01T10:00:00Z,view,/50% off?mail=ann@example.com,",
        "ann,2025-03-01T10:00:00Z,view,/50% off,",
        "ann,2025-02-30T10:00:00Z,view,/?mail=ann@example.com,",
        "ann,1970-01-01T00:00:00Z,view,/,",
        "ann,2999-03-01T10:00:00Z,view,/,",
        ",2025-03-01T10:00:00Z,view,/,",
        "ann,2025-0",
    )
    shop.deliver("03-01", "ann,2025-03-01T10:00:00Z,view,/50% off,", name="again.csv")

    shop.sessionize()

    assert shop.table("rejected", "source", "reason", "day") == [
        ("03-01.csv:3", "duplicate", "2025-03-01"),
        ("03-01.csv:4", "bad_time", "1970-01-01"),
        ("03-01.csv:5", "bad_time", "1970-01-01"),
        ("03-01.csv:6", "future_time", "1970-01-01"),
        ("03-01.csv:7", "no_visitor", "2025-03-01"),
        ("03-01.csv:8", "unreadable", "1970-01-01"),
        ("again.csv:2", "duplicate", "2025-03-01"),
    ]
    assert "Rows read 8 = accepted 1 + rejected 7" in capsys.readouterr().out
    assert "example.com" not in str(shop.built())


def test_a_changed_gap_or_zone_asks_for_a_rebuild_and_a_changed_outcome_does_not(shop):
    shop.deliver("03-01", ann=["23:00", "23:40,quote"])
    shop.sessionize()

    shop.set(outcome={"events": ["quote"]})
    shop.sessionize()
    assert shop.table("sessions", "purchased") == [(False,), (True,)]

    shop.set(sessions={"gap_minutes": 45}, logs={"timezone": "Europe/Berlin"})
    for command in (shop.sessionize, lambda: shop.night("03-01")):
        with pytest.raises(UserError, match=r"(?s)timezone was 'UTC'.*gap_minutes was 30.*--rebuild"):
            command()

    shop.sessionize(rebuild=True)
    assert shop.table("sessions", "day", "event_count") == [("2025-03-02", 2)]


@pytest.mark.slow
def test_the_machines_zone_makes_no_difference(shop, tmp_path):
    shop.set(logs={"timezone": "Europe/Berlin"})
    shop.deliver(
        "03-30", "ann,2025-03-30 01:50:00,view,/,", "ann,2025-03-30 03:10:00,view,/,", "bob,2025-03-30 23:59:00,view,/,"
    )

    done = intentcast("sessionize", "-c", shop.config, env=os.environ | {"TZ": "Pacific/Auckland"})

    assert (done.returncode, done.stderr) == (0, "")
    assert shop.sessions("03-30") == [("ann", "00:50", "01:10", 2), ("bob", "21:59", "21:59", 1)]


def deliveries(dice, nights):
    """For each night, its files: the day's own with early, late and repeated rows, and now and then a correction."""
    due, files = {night: [] for night in range(nights)}, {}
    for visitor in range(12):
        time = at("00:00") + timedelta(minutes=dice.randrange(1440))
        while (night := (time - at("00:00")).days) < nights:
            who = dice.choices([f"v{visitor}", ""], [30, 1])[0]
            what, user = (
                dice.choice(["view", "view", "cart", "purchase"]),
                dice.choice(["", "", "", f"u{visitor % 5}"]),
            )
            for _ in range(dice.choice([1, 1, 1, 2])):
                arrives = max(0, min(nights - 1, night + dice.choice([-1, 0, 0, 0, 1, 2])))
                due[arrives].append(f"{who},{time.isoformat()},{what},/,{user}")
            evening = time.replace(hour=23, minute=30) - time
            time += dice.choice([timedelta(minutes=dice.randint(1, 45))] * 4 + [abs(evening), timedelta(hours=9)])
    for night in range(nights):
        files[night] = [*due[night], *["v0,never,view,/,"] * dice.randrange(2)]
        tonight = {night: files[night]}
        if night and dice.random() < 0.4:
            files[night - 1] = tonight[night - 1] = [line for line in files[night - 1] if dice.random() < 0.8]
        yield tonight


@pytest.mark.parametrize(("seed", "nights"), [pytest.param(0, 30, marks=pytest.mark.slow), (1, 4)])
def test_nights_one_by_one_give_the_tables_of_one_rebuild(shop, tmp_path, seed, nights):
    # So low a threshold that late rows make bots, and corrections unmake them.
    shop.set(sessions={"bot_events": 9})
    at_once = Shop(tmp_path / "at once")
    at_once.set(sessions={"bot_events": 9})
    dice = random.Random(seed)
    for night, files in enumerate(deliveries(dice, nights)):
        for number, lines in files.items():
            for site in (shop, at_once):
                site.deliver(f"03-{number + 1:02}", *lines)
        shop.ingest(f"03-{night + 1:02}")
        if dice.random() < 0.5:
            (shop.logs / f"03-{night - 1:02}.csv").unlink(missing_ok=True)
    at_once.sessionize()

    assert shop.built() == at_once.built()
    assert {reason for _, reason, _ in shop.built()["rejected"]} == {"bad_time", "bot", "duplicate", "no_visitor"}
