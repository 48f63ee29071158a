import pytest

from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.ingest.discovery.survey import Survey
from intentcast.ingest.discovery.trial import check_survey


def check(accepted, visitors=10, rejected=None, of_orders=None, visitor="who"):
    logs = {"path": "logs", "format": "table", "columns": {"visitor": visitor, "time": "at"}}
    orders = {"path": "orders", "columns": {"time": "paid"}}
    site = Site.model_validate({"logs": logs, "orders": orders, "warehouse": {"path": "w"}})
    check_survey(Survey([], visitors, accepted, 1, rejected or of_orders or {}, {}, of_orders or {}, 0, {}), site)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"accepted": 4, "rejected": {"no_visitor": 6}}, r'(?s)6 of the 10 rows have no visitor.*visitor = "who"'),
        ({"accepted": 0, "rejected": {"bad_time": 9, "unreadable": 4}}, r"(?s)9 of the 13 rows.*time_format"),
        ({"accepted": 99, "of_orders": {"bad_time": 9}}, r'9 of the 10 rows.*orders file.*time = "paid"'),
        ({"accepted": 500, "visitors": 500, "visitor": 0}, "column 0.*as with a row number"),
        ({"accepted": 500, "visitors": 1, "visitor": 0}, "the same visitor"),
    ],
)
def test_settings_that_make_nonsense_of_the_rows_are_refused(counts, message):
    with pytest.raises(UserError, match=message):
        check(**counts)


def test_assets_refused_cookies_and_guests_orders_are_no_nonsense():
    assert check(10, rejected={"asset": 900, "no_consent": 50, "bad_time": 5}) is None
    assert check(10, of_orders={"no_visitor": 900}) is None
