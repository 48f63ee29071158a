from datetime import date, timedelta

from intentcast.config.site import Site
from intentcast.ingest.discovery.survey import readiness, survey

DAY = date(2025, 3, 1)
COLUMNS = "reason string, day date, visitor_id string, user_id string, event string, offline boolean, event_id string"


def test_buyers_count_once_in_each_period_and_a_servers_other_events_make_none(spark):
    before, long_before = DAY - timedelta(days=1), DAY - timedelta(days=30)
    rows = [
        (None, DAY, "phone", None, "page_view", False, "1"),
        (None, DAY, "phone", None, "page_view", False, "1"),
        (None, DAY, None, "ann", "Email Sent", True, "2"),
        (None, DAY, "pad", None, "Order Completed", False, "2"),
        *((None, day, None, "bob", "order", True, None) for day in (long_before, before, DAY)),
        (None, DAY, None, "cy", "order_cancelled", True, None),
        ("bad_time", DAY, None, "di", "order", True, None),
        ("bad_time", DAY, "pad", None, "page_view", False, None),
    ]
    cleaned = spark.createDataFrame(rows, COLUMNS).selectExpr("*", "'a' file", "1L line", "'/' page", "'' item")
    site = Site.model_validate({"logs": {"path": "logs", "format": "segment"}, "warehouse": {"path": "w"}})

    found = survey(cleaned, ["order_completed"])

    assert (found.days, found.visitors, found.accepted, found.orders, found.shared_ids) == ([DAY], 2, 4, 3, 2)
    assert list(found.events.items()) == [("page_view", 2), ("Email Sent", 1), ("Order Completed", 1)]
    assert (found.rejected, found.rejected_orders) == ({"bad_time": 2}, {"bad_time": 1})
    assert [(model.training_buyers, model.test_buyers) for model in readiness(found, site)] == [(1, 2), (1, 2)]
