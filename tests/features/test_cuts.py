from datetime import timedelta

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.examples import through_kernel
from intentcast.features.kernel.labelled import Funnel
from intentcast.features.kernel.session_cuts import Sessions
from intentcast.features.labels import labelled_days
from intentcast.features.store import LABELLED
from intentcast.schemas import Target
from tests.features.cutting import MARCH, SPEC, examples, kernel_input
from tests.rows import MEANING, at, day, event, events, rows_of


def views(visitor, count):
    return [event(visitor, at("10:00") + timedelta(minutes=n)) for n in range(count)]


def test_a_session_is_cut_at_fixed_page_views_until_it_buys(spark):
    log = events(spark, [*views("browser", 22), *views("buyer", 8), event("buyer", "10:03:30", "purchase")])

    assert set(rows_of(examples(log, Target.SESSION, MARCH), "person_id", "page_view", "label")) == {
        *[("browser", nth, False) for nth in (1, 2, 3, 5, 8, 13, 21)],
        *[("buyer", nth, True) for nth in (1, 2, 3)],
    }


def test_a_receipt_page_is_no_cut_and_is_not_behind_intent(spark):
    log = events(
        spark,
        [
            *[event("ann", "10:00"), event("ann", "10:01:00", page="/receipt"), event("ann", "10:01:02", "purchase")],
            *[event("bob", "10:00"), event("bob", "10:01:00.001", "purchase"), event("bob", "10:05")],
            *[event("late tag", "10:00"), event("late tag", "10:02", page="/receipt")],
            *[event("late tag", "10:02:20", page="/"), event("late tag", "10:03", "purchase")],
            *[event("named", "10:00", page="/pay"), event("named", "10:00:10", page="/receipt")],
            event("named", "10:00:13", "purchase", page="/receipt"),
            *[event("tag first", "10:00", page="/pay"), event("tag first", "10:00:10", "purchase")],
            event("tag first", "10:00:11", page="/receipt"),
            *[event("cat", "10:00", page="/receipt"), event("cat", "10:00:00.001", "purchase")],
        ],
    )

    def last_page_views(histories):
        yield histories.identified(Sessions(histories).at_last_page_view()[0])

    intents = through_kernel(kernel_input(log, MARCH), last_page_views, LABELLED, SPEC)

    expected = [(who, at("10:00")) for who in ("ann", "bob", "late tag", "named", "tag first")]
    assert rows_of(examples(log, Target.SESSION, MARCH), "person_id", "cut") == expected
    assert rows_of(intents, "person_id", "cut") == expected


def test_a_session_past_the_daily_limit_is_listed_without_a_cut(spark):
    busy = [event("ann", at("10:00") + timedelta(seconds=n)) for n in range(2000)]

    def unscored(histories):
        yield histories.identified(Sessions(histories).at_last_page_view()[1])

    given = kernel_input(events(spark, [*busy, event("ann", "18:00")]), MARCH)
    assert rows_of(through_kernel(given, unscored, LABELLED, SPEC), "cut") == [(at("18:00"),)]


def test_a_whole_session_is_cut_at_its_end_or_before_its_funnel(spark):
    log = events(
        spark,
        [
            *[event("browser", "10:00"), event("browser", "10:05")],
            *[event("leaver", "10:00"), event("leaver", "10:01", page="/basket"), event("leaver", "10:02")],
            *[event("buyer", "10:00"), event("buyer", "10:01", page="/basket"), event("buyer", "10:02", "purchase")],
            *[event("one click", "10:00"), event("one click", "10:01:59"), event("one click", "10:02", "purchase")],
            event("only funnel", "10:00", page="/basket"),
        ],
    )

    def cut(funnel):
        found = examples(log, Target.SESSION, MARCH, funnel=funnel)
        return {who: (f"{time:%H:%M}", label) for who, time, label in rows_of(found, "person_id", "cut", "label")}

    assert cut(Funnel(pages=("/basket",))) == {
        "browser": ("10:05", False),
        "leaver": ("10:00", False),
        "buyer": ("10:00", True),
        "one click": ("10:00", True),
    }
    assert cut(Funnel()) == {
        "browser": ("10:05", False),
        "leaver": ("10:02", False),
        "buyer": ("10:01", True),
        "one click": ("10:01", True),
        "only funnel": ("10:00", False),
    }


def test_a_session_that_may_go_on_in_a_missing_day_has_no_label(spark):
    log = events(spark, [event("early", "23:29"), event("late", "23:31")])

    found = examples(log, Target.SESSION, MARCH, logged=[day("03-01")])

    assert rows_of(found, "person_id", "label") == [("early", False), ("late", None)]


def test_a_visitor_is_cut_for_28_days_and_labelled_by_the_next_seven(spark):
    log = events(spark, [event("ann", "03-01 10:00"), event("ann", "03-09 10:00", "purchase"), event("bob", "10:00")])

    found = rows_of(examples(log, Target.VISITOR, MARCH), "person_id", "day", "active", "label")

    assert sorted(on for who, on, _, _ in found if who == "bob") == MARCH[:28]
    assert sorted(on for who, on, _, label in found if who == "ann" and label) == MARCH[1:8]
    assert sorted(on for who, on, active, _ in found if who == "ann" and active) == [day("03-01"), day("03-09")]


def test_a_purchase_labels_every_device_linked_to_its_buyer_by_then_and_a_repeat_labels_none(spark):
    log = events(
        spark,
        [
            event("ann phone", "10:00", user_id="ann"),
            event("ann laptop", "03-03 10:00", "purchase", user_id="ann"),
            event("bob phone", "10:00", user_id="bob"),
            event(None, "03-03 10:00", "order", user_id="bob", offline=True),
            event("cat phone", "10:00", user_id="cat"),
            event("eve phone", "10:00"),
            event("eve phone", "03-02 10:00", user_id="eve"),
            event(None, "03-03 10:00", "order", user_id="eve", offline=True),
            event("fay phone", "10:00"),
            event(None, "03-02 10:00", "order", user_id="fay", offline=True),
            event("fay phone", "03-03 10:00", user_id="fay"),
            *[event("gus", "09:00", "purchase", order_id="T1"), event("gus", "10:00")],
            event("gus", "03-03 10:00", "purchase", order_id="T1"),
            event("dan", "23:59:59.5", page="/receipt"),
            event("dan", "03-02 00:00:00.5", "purchase"),
        ],
    )

    found = rows_of(examples(log, Target.VISITOR, [day("03-01")]), "person_id", "label")

    assert dict(found) == {
        **dict.fromkeys(["ann phone", "bob phone", "eve phone"], True),
        **dict.fromkeys(["cat phone", "fay phone", "gus"], False),
    }


def test_churn_is_cut_for_seven_days_and_labelled_by_a_visit_on_any_device_in_the_next_seven(spark):
    log = events(
        spark,
        [
            *[event("ann", "03-01 10:00"), event("ann", "03-10 10:00")],
            *[event("bob phone", "10:00", user_id="bob"), event("bob laptop", "03-03 10:00", user_id="bob")],
            *[event("cat", "10:00", user_id="cat"), event("cat", "03-03 10:00", "order", user_id="cat", offline=True)],
        ],
    )

    found = rows_of(examples(log, Target.CHURN, MARCH[:9]), "person_id", "day", "days_to_label")

    def waits(who):
        return [days for _, days in sorted((on, days) for person, on, days in found if person == who)]

    assert waits("ann") == [None, None, 7, 6, 5, 4, 3]
    assert waits("bob phone") == [2, 1, *[None] * 7]
    assert waits("cat") == [None] * 7


def test_a_customer_is_cut_for_365_days_visiting_or_not_and_labelled_by_the_revenue_of_the_next_28(spark):
    def bought(who, time, value, **fields):
        return event(who, time, "purchase" if who else "order", value=value, offline=not who, **fields)

    log = events(
        spark,
        [
            *[
                bought("ann", "01-05 10:00", 10.0),
                bought("ann", "03-02 10:00", 20.0),
                bought("ann", "03-29 10:00", 5.0),
            ],
            bought("ann", "03-30 10:00", 1000.0),
            *[bought("bob", "01-05 10:00", 7.0, user_id="bob"), bought("bob 2", "03-05 10:00", 8.0, user_id="bob")],
            *[bought(None, "02-01 10:00", 40.0, user_id="cat"), bought(None, "03-09 10:00", None, user_id="cat")],
            bought("just in", at("03-01 10:00") - timedelta(days=364), 1.0),
            bought("just out", at("03-01 10:00") - timedelta(days=365), 1.0),
            *[event("new", "10:00"), bought("new", "03-02 10:00", 1.0)],
        ],
    )

    found = examples(log, Target.CUSTOMER, [day("03-01")])

    assert rows_of(found, "person_id", "past_revenue", "label", "revenue") == [
        ("ann", 10, True, 25),
        ("bob", 7, True, 8),
        ("just in", 1, False, 0),
        ("user:cat", 40, True, None),
    ]


def test_a_day_ends_at_the_sites_midnight(spark):
    log = events(spark, [event("ann", "03-30 12:00", zone="Europe/Berlin")])

    found = examples(log, Target.VISITOR, [day("03-30")], FeatureSpec(MEANING, zone="Europe/Berlin"))

    assert rows_of(found, "cut") == [(at("03-30 21:59:59.999999"),)]


def test_a_day_whose_horizon_is_too_recent_or_has_a_hole_is_not_labelled():
    logged = [one for one in MARCH[:20] if one != day("03-10")]

    assert labelled_days(logged, SPEC) == [day(one) for one in ("03-01", "03-02", "03-11", "03-12", "03-13")]
