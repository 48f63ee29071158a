from collections import Counter
from datetime import timedelta

import pyarrow as pa
import pyarrow.dataset as ds

from intentcast.config.site import Sessions
from intentcast.ingest.deduplicate import deduplicate
from intentcast.ingest.intake import stage_events
from intentcast.ingest.stored import before_deduplication
from intentcast.storage.tables import EVENTS, REJECTED
from intentcast.storage.warehouse import Warehouse
from tests.rows import at, day, event, events, rows_of
from tests.shop import changing


def unjudged(spark, rows):
    return events(spark, [{"crawler": False} | row for row in rows], crawler=pa.bool_(), reason=pa.string())


def verdicts(spark, rows, **settings):
    judged = deduplicate(unjudged(spark, rows), Sessions(**settings), with_event_ids=True, pings=["ping"])
    return Counter(rows_of(judged, "visitor_id", "day", "reason"))


def test_the_same_event_is_kept_once_by_its_id_or_else_by_its_content(spark):
    rows = [
        *[event("twice", "10:00", file=name) for name in ("a", "a", "b")],
        *[event("two items", "10:00", item=item) for item in ("1", "2")],
        *[event("one id", time, event_id="e1") for time in ("10:00", "10:01", "03-02 10:00")],
        *[event("two ids", "10:00", event_id=one) for one in ("e2", "e3")],
        *[event(None, "10:00", "order", user_id=user, offline=True) for user in ("u1", "u2")],
        *[event("two values", "10:00", "order", offline=True, value=value) for value in (10, 30, 30)],
        *[event("two orders", "10:00", "purchase", order_id=order) for order in ("1", "2")],
        *[event("in a batch", "10:00", tie_break=place, line=n) for n, place in enumerate(["1.0", "1.1", "1.0"])],
        *[event("two logs", "10:00", tie_break=f"{line:012}", line=line) for line in (1, 80)],
    ]

    first = day("03-01")
    assert verdicts(spark, rows) == {
        ("twice", first, None): 1,
        ("twice", first, "duplicate"): 2,
        ("two items", first, None): 2,
        ("one id", first, None): 1,
        ("one id", first, "duplicate"): 1,
        ("one id", day("03-02"), None): 1,
        ("two ids", first, None): 2,
        (None, first, None): 2,
        ("two values", first, None): 2,
        ("two values", first, "duplicate"): 1,
        ("two orders", first, None): 2,
        ("in a batch", first, None): 2,
        ("in a batch", first, "duplicate"): 1,
        ("two logs", first, None): 1,
        ("two logs", first, "duplicate"): 1,
    }


def test_bots_are_judged_for_each_visitor_and_day(spark):
    rows = [
        *[event("every minute", at("00:00") + timedelta(minutes=n)) for n in range(2 * 1440 + 5)],
        *[event("flood", at("10:00") + timedelta(milliseconds=n)) for n in range(2001)],
        *[event("keen", at("10:00") + timedelta(seconds=5 * n)) for n in range(2000)] * 2,
        event("crawler", "10:00", crawler=True),
        event("crawler", "11:00"),
        *[event("left it open", at("00:00") + timedelta(seconds=30 * n), "ping") for n in range(2001)],
        event("left it open", "20:00", "purchase"),
        *[
            event("pings first", at("00:00") + timedelta(seconds=30 * n), "view" if n % 2 else "ping")
            for n in range(1202)
        ],
    ]

    assert verdicts(spark, rows) == {
        ("every minute", day("03-01"), "bot"): 1440,
        ("every minute", day("03-02"), "bot"): 1440,
        ("every minute", day("03-03"), None): 5,
        ("flood", day("03-01"), "bot"): 2001,
        ("keen", day("03-01"), None): 2000,
        ("keen", day("03-01"), "duplicate"): 2000,
        ("crawler", day("03-01"), "bot"): 2,
        ("left it open", day("03-01"), None): 2002,
        ("pings first", day("03-01"), "bot"): 1202,
    }
    assert {reason for _, _, reason in verdicts(spark, rows, bots=False)} == {None, "duplicate"}


def test_stored_rows_come_back_exactly_as_they_were_before_judging(spark, tmp_path):
    rows = unjudged(
        spark,
        [
            *[event("ann", "10:00:00.123456", page='/"é"\n', value=0.1, consent=False, line=n) for n in (1, 2)],
            event("crawler", "10:00", crawler=True),
            event(None, "10:00", reason="no_visitor"),
        ],
    )

    with changing(tmp_path) as transaction:
        stage_events(transaction, {day("03-01")}, deduplicate(rows, Sessions(), with_event_ids=False))
    warehouse = Warehouse(tmp_path)
    restored = before_deduplication(warehouse.read(spark, EVENTS), warehouse.read(spark, REJECTED))

    assert rows_of(warehouse.read(spark, REJECTED), "reason") == [("bot",), ("duplicate",), ("no_visitor",)]
    assert ds.dataset(tmp_path / "events").schema.names == EVENTS.columns.names
    assert rows_of(restored, *rows.columns) == rows_of(rows, *rows.columns)


def test_dividing_a_large_day_changes_no_verdict_and_faulty_rows_make_no_bot(spark):
    rows = [event(f"v{n % 20}", f"10:0{n % 3}", line=n) for n in range(100)]
    rows += [event("v1", f"11:{n}", reason="no_event", line=n) for n in range(10, 20)]

    whole, divided = (
        Counter(rows_of(deduplicate(unjudged(spark, rows), Sessions(bot_minutes=3), False, sizes), "reason"))
        for sizes in ([110], [2_000_000])
    )

    assert whole == divided == {(None,): 60, ("duplicate",): 40, ("no_event",): 10}
