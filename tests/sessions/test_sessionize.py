import random
from datetime import timedelta

import pytest
from pyspark.sql import functions as F

from intentcast.sessions.sessionize import days_needed, number_sessions, sessions_of
from tests.rows import MEANING, at, day, event, events, rows_of

GAP = timedelta(minutes=30)


def sessions(spark, rows, zone="UTC"):
    return sessions_of(events(spark, rows).withColumn("is_purchase", F.col("event") == "purchase"), MEANING, GAP, zone)


def sizes(spark, rows, zone="UTC"):
    found = {}
    for visitor, _, size in sorted(rows_of(sessions(spark, rows, zone), "visitor_id", "started_at", "event_count")):
        found.setdefault(visitor, []).append(size)
    return found


def test_only_a_gap_of_more_than_thirty_minutes_ends_a_session(spark):
    rows = [
        *[event("exactly", time) for time in ("10:00", "10:30:00")],
        *[event("longer", time) for time in ("10:00", "10:30:01")],
        *[event("midnight", time) for time in ("23:50", "03-02 00:10")],
        *[event("login", "10:00"), event("login", "10:05", user_id="u1"), event("login", "10:10")],
    ]

    assert sizes(spark, rows) == {"exactly": [2], "longer": [1, 1], "midnight": [2], "login": [3]}


def test_a_change_of_the_clocks_neither_splits_nor_joins(spark):
    berlin = "Europe/Berlin"
    rows = [
        *[event("spring", time, zone=berlin) for time in ("03-30 01:50", "03-30 03:10")],
        # Both read 02:10 on the wall, an hour apart.
        *[event("autumn", at(time), zone=berlin) for time in ("10-26 00:10", "10-26 01:10")],
    ]

    assert sizes(spark, rows, berlin) == {"spring": [2], "autumn": [1, 1]}


def test_midnight_ends_a_session_only_after_a_whole_day_without_a_gap(spark):
    rows = [event("kiosk", at("22:00") + n * timedelta(minutes=20)) for n in range(6 + 72 + 72 + 3)]

    assert sizes(spark, rows) == {"kiosk": [6 + 72, 72, 3]}


def test_given_ids_replace_the_gap(spark):
    rows = [
        *[event("slow", time, given_session="a") for time in ("10:00", "15:00", "03-02 09:00")],
        *[event("two tabs", f"10:0{n}", given_session="ab"[n % 2]) for n in range(5)],
        *[event("endless", f"03-0{n} 10:00", given_session="a") for n in range(1, 5)],
    ]

    assert sizes(spark, rows) == {"slow": [3], "two tabs": [3, 2], "endless": [2, 1, 1]}


def test_a_session_has_its_totals_and_the_day_it_began(spark):
    rows = [event("ann", "23:50"), event("ann", "23:55", "cart"), event("ann", "03-02 00:10", "purchase")]

    found = rows_of(sessions(spark, rows), "day", "started_at", "ended_at", "event_count", "page_views", "purchased")

    assert found == [(day("03-01"), at("23:50"), at("03-02 00:10"), 3, 1, True)]


@pytest.mark.parametrize("seed", range(2))
def test_a_days_sessions_depend_only_on_the_days_said_to_be_needed(spark, seed):
    dice, rows = random.Random(seed), []
    for visitor in range(60):
        time, pauses = (at("00:00") + timedelta(minutes=dice.randrange(2000)), dice.choice([0, 0.005, 0.02, 0.3]))
        given = dice.choice([None, None, "a"])
        while time < at("03-08 00:00"):
            rows.append(event(f"v{visitor}", time, given_session=given))
            time += timedelta(minutes=dice.randint(31, 3000) if dice.random() < pauses else dice.randint(10, 30))
    the_day = day("03-04")

    def of_the_day(rows):
        found = sessions(spark, rows).where(F.col("day") == the_day)
        return rows_of(found, "session_id", "started_at", "ended_at", "event_count")

    needed = days_needed([the_day])
    assert of_the_day([row for row in rows if row["day"] in needed]) == of_the_day(rows) != []

    # The features number each event, where the table adds them up by stretch first. Both must find the same sessions.
    numbered = number_sessions(events(spark, rows), GAP, "UTC", ends="time").groupBy(
        "visitor_id", "given_session", "visit"
    )
    by_event = numbered.agg(F.min("time").alias("first"), F.count("*").alias("size"))
    assert rows_of(sessions(spark, rows), "visitor_id", "started_at", "event_count") == rows_of(
        by_event, "visitor_id", "first", "size"
    )
