from datetime import UTC, date, datetime

import pyarrow as pa

from intentcast.sources.agents import describe_agents
from intentcast.sources.cleaning import clean
from intentcast.sources.pages import page_name
from intentcast.sources.reading.limits import LONGEST_FIELD
from intentcast.sources.rows import ROW
from tests.rows import at, day

UNDATED = date(1970, 1, 1)


def cleaned(spark, rows, *columns, zone="UTC"):
    sound = {"visitor_id": "ann", "time": at("10:00"), "event": "view"}
    table = pa.Table.from_pylist([sound | row | {"line": line} for line, row in enumerate(rows)], ROW)
    result = clean(spark.createDataFrame(table), zone, now=at("06-01 00:00"))
    result = describe_agents(result) if "crawler" in columns else result
    return [tuple(row) for row in result.orderBy("line").select(*columns).collect()]


def test_rows_without_a_visitor_are_rejected_and_similar_ids_stay_apart(spark):
    ids = [None, "", " ", "(not set)", "NULL", "NA", "7.0", "007", "7", "1234.50", " 1234.5 "]

    assert cleaned(spark, [{"visitor_id": one} for one in ids], "visitor_id", "reason") == [
        *[(None, "no_visitor")] * 6,
        *[(one, None) for one in ("7.0", "007", "7", "1234.50", "1234.5")],
    ]


def test_each_fault_has_its_reason_and_rows_without_a_usable_time_have_no_day(spark):
    rows = [
        {"time": None},
        {"time": datetime(1970, 1, 1, 0, 0, 5, tzinfo=UTC)},
        {"time": datetime(2026, 3, 1, tzinfo=UTC)},
        {"problem": "unreadable"},
        {"event": ""},
        {"item": "x" * (LONGEST_FIELD + 1)},
        {"item": "x" * LONGEST_FIELD, "page": "/a?" + "q" * 2 * LONGEST_FIELD},
        {"visitor_id": None, "user_id": "u1", "offline": True},
    ]

    assert cleaned(spark, rows, "reason", "day") == [
        ("bad_time", UNDATED),
        ("bad_time", UNDATED),
        ("future_time", UNDATED),
        ("unreadable", day("03-01")),
        ("no_event", day("03-01")),
        ("too_long", day("03-01")),
        (None, day("03-01")),
        (None, day("03-01")),
    ]


def test_a_page_is_a_lower_case_path_however_odd_the_url(spark):
    pages = {
        "https://Shop.example/Basket.html?mail=ann@example.com#top": "/basket.html",
        "https://ann:secret@shop.example": "/",
        "/50% off/red shoes": "/50% off/red shoes",
        "//shop.example/a#b?c": "/a",
        "Home": "home",
        "https://shop.example/#/Plans/2": "/#/plans/2",
        "/a;jsessionid=A1/b": "/a/b",
        "/thanks&mail=ann@example.com&name=Ann+Miller": "/thanks",
        "/thanks%3Fname%3DAnn%26token%3Dabc": "/thanks",
        "/hats&caps;-)": "/hats&caps;-)",
    }

    assert cleaned(spark, [{"page": url} for url in pages], "page", "reason") == [(p, None) for p in pages.values()]
    assert [page_name(f"{page.upper()}?") for page in pages.values()] == list(pages.values())


def test_a_day_is_the_sites_even_when_it_has_23_or_25_hours(spark):
    times = ["03-29 22:59", "03-29 23:00", "03-30 21:59", "03-30 22:00", "10-25 22:00", "10-26 22:59", "10-26 23:00"]
    table = pa.Table.from_pylist([{"time": at(time), "line": n} for n, time in enumerate(times)], ROW)

    days = clean(spark.createDataFrame(table), "Europe/Berlin", at("12-01 00:00")).orderBy("line").collect()

    assert [f"{row.day:%m-%d}" for row in days] == ["03-29", "03-30", "03-30", "03-31", "10-26", "10-26", "10-27"]


def test_a_placeholder_for_nobody_is_no_login(spark):
    users = ["0", "0.0", "Guest", "undefined", "NA", "<NA>", "'", "u1"]

    found = cleaned(spark, [{"user_id": user, "country": "NA"} for user in users], "user_id", "country")

    assert found == [*[(None, "NA")] * 7, ("u1", "NA")]


def test_user_and_order_ids_lose_only_what_a_spreadsheet_or_pandas_added(spark):
    ids = dict.fromkeys(["4711", "4711.0", "'4711", " '4711.00 "], "4711")
    ids |= {"'007": "007", "'a7": "a7"} | {same: same for same in ("4711.05", "4710", "v1.0", "o'neil", "1.2.0")}

    found = cleaned(spark, [{"user_id": one, "order_id": one} for one in ids], "user_id", "order_id")

    assert found == [(one, one) for one in ids.values()]


def test_amounts_are_finite_and_currencies_in_upper_case(spark):
    rows = [dict.fromkeys(("value", "value_usd", "refunded"), float(amount)) for amount in ("5", "nan", "-inf")]

    found = cleaned(spark, [row | {"currency": " eur"} for row in rows], "value", "value_usd", "refunded", "currency")

    assert found == [(5, 5, 5, "EUR"), *[(None, None, None, "EUR")] * 2]


def test_a_crawler_is_known_by_its_agent_and_a_cubot_phone_is_not_one(spark):
    agents = [
        "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
        "Mozilla/5.0 (Linux; Android 9; CUBOT X19) AppleWebKit/537.36 Chrome/120.0.0.0 Mobile Safari/537.36",
        None,
    ]

    found = cleaned(spark, [{"agent": agent} for agent in agents], "crawler", "device", "browser")

    assert found == [(True, "desktop", None), (False, "mobile", "Chrome"), (False, None, None)]
