from dataclasses import replace

from tests.rows import MEANING, at, event, events, purchases_in, rows_of


def bought(visitor, time, order=None, value=None, **fields):
    return event(visitor, time, "purchase", order_id=order, value=value, **fields)


def ordered(user, time, order=None, value=None):
    return event(None, time, "order", user_id=user, order_id=order, value=value, offline=True)


def test_an_order_is_one_purchase_at_its_first_appearance(spark):
    rows = [
        *[bought("reloads", time, "R", 500) for time in ("10:00:00", "10:00:03", "10:05", "03-09 10:00")],
        bought("another device", "03-10 10:00", "R", 500),
        *[bought("two lines", "10:00:00", "L", 10), bought("two lines", "10:00:01", "L", 30)],
        *[bought("two lines", "03-02 10:00:00", "L", 10), bought("two lines", "03-02 10:00:01", "L", 30)],
        *[bought("two items", "10:00", "I", 5, item=item) for item in "ab"],
        *[bought("stranger 1", "10:00", "S", 11), bought("stranger 2", "11:00", "S", 12)],
        *[bought("new total", "10:00", "N", 20), bought("new total", "03-03 10:00", "N", 25)],
        *[bought("no id", "10:00", value=7), bought("no id", "10:04", value=7), bought("no id", "10:08", value=8)],
        bought("no id", "03-02 10:00", value=8),
        bought("refunded", "10:00", "X", -5),
    ]

    assert rows_of(purchases_in(events(spark, rows)), "visitor_id", "time", "value") == [
        ("new total", at("10:00"), 20),
        ("no id", at("10:00"), 7),
        ("no id", at("10:08"), 8),
        ("no id", at("03-02 10:00"), 8),
        ("reloads", at("10:00"), 500),
        ("stranger 1", at("10:00"), 11),
        ("stranger 2", at("11:00"), 12),
        ("two items", at("10:00"), 10),
        ("two lines", at("10:00"), 40),
    ]


def test_the_orders_file_and_the_log_complete_each_others_copy(spark):
    rows = [
        *[bought("guest", "10:00", "A"), ordered("ann", "03-02 09:00", "A", 20)],
        *[ordered("bob", "10:00:00", "B", 30), bought("bob's phone", "10:00:02", "B", 25)],
        *[ordered("cy", "10:00", "C", 40), ordered("cy", "03-05 10:00", "C", 40), bought("reader", "03-06 10:00", "C")],
        *[ordered("dan", "23:59", value=1), ordered("dan", "23:59", value=2)],
    ]

    assert rows_of(purchases_in(events(spark, rows)), "user_id", "visitor_id", "time", "logged_at", "value") == [
        ("ann", "guest", at("10:00"), at("10:00"), 20),
        ("bob", "bob's phone", at("10:00"), at("10:00:02"), 30),
        ("cy", None, at("10:00"), None, 40),
        ("dan", None, at("23:59"), None, 1),
        ("dan", None, at("23:59"), None, 2),
    ]


def test_a_receipt_page_counts_once_for_its_number_its_visit_or_its_purchase_event(spark):
    mapping = replace(MEANING, outcome_pages=("/received/*/", "/thanks"))
    rows = [
        *[event("ann", time, page="/received/701/") for time in ("10:00", "03-05 10:00")],
        event("ann", "10:10", page="/received/702/"),
        *[event("bob", time, page="/thanks") for time in ("10:00", "10:20", "03-05 10:00")],
        *[event("cy", "10:00", page="/thanks"), bought("cy", "10:00:30", "C", 9), event("cy", "10:09", page="/thanks")],
    ]

    assert rows_of(purchases_in(events(spark, rows), mapping), "visitor_id", "time") == [
        ("ann", at("10:00")),
        ("ann", at("10:10")),
        ("bob", at("10:00")),
        ("bob", at("03-05 10:00")),
        ("cy", at("10:00:30")),
    ]
