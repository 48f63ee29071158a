from datetime import date

from intentcast.config.site import Site
from intentcast.ingest.discovery.survey import readiness, survey, surveyed

DAY = date(2025, 3, 1)
COLUMNS = "file string, line long, reason string, day date, visitor_id string, user_id string, event string"


def test_an_event_from_a_server_is_no_order_and_makes_no_buyer(spark):
    cleaned = [
        ("a", 1, None, DAY, "phone", None, "page_view", False),
        ("a", 2, None, DAY, None, "ann", "Email Sent", True),
        ("b", 1, None, DAY, None, "bob", "order", True),
        ("b", 2, None, DAY, None, "cy", "order_cancelled", True),
    ]
    rows = surveyed(spark.createDataFrame(cleaned, f"{COLUMNS}, offline boolean"))
    site = Site.model_validate({"logs": {"path": "logs", "format": "segment"}, "warehouse": {"path": "w"}})

    found = survey(rows)

    assert (found.visitors, found.events, found.orders) == (1, {"Email Sent": 1, "page_view": 1}, 1)
    assert [model.test_buyers for model in readiness(rows, [], DAY, site)] == [1, 1]
