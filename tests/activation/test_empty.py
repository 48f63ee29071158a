import pytest

from intentcast.activation import reach
from intentcast.activation.empty import why_empty
from intentcast.activation.files import ExportedFile
from intentcast.config.site import Site
from tests.rows import day

SITE = Site.model_validate({"logs": {"path": "logs", "format": "ga4"}, "warehouse": {"path": "warehouse"}})


def sent(destination, segment="all", **counts):
    return ExportedFile(
        day=day("03-01"), destination=destination, segment=segment, header="", removal_header="", **counts
    )


@pytest.mark.parametrize(
    ("file", "setting"),
    [
        (sent("ga4", left_out={reach.HELD_BACK: 1, reach.NOT_ASKED: 9}), "only under consent mode"),
        (sent("google", left_out={reach.NOT_LOGGED_IN: 90, reach.NOT_ASKED: 9}), "consent under [customers.columns]"),
        (sent("google", left_out={reach.NOT_LOGGED_IN: 90, reach.NO_CUSTOMER: 9}), "user under [customers.columns]"),
        (sent("meta", needed=100, left_out={reach.NO_CONTACT: 9}), "phone_country under [customers]"),
        (sent("meta", people=40, needed=100), "Meta needs 100 people"),
        (sent("meta", people=40, needed=100, left_out={reach.BEYOND_CAP: 70}), "Raise max_exported"),
        (sent("csv", people=40, needed=50), "min_size under [segments.all]"),
        (sent("csv", left_out={reach.HELD_BACK: 9}), "control_percent under [segments]"),
    ],
)
def test_an_empty_file_is_put_down_to_what_stopped_those_who_came_furthest(file, setting):
    [text] = why_empty(SITE, [file])

    assert setting in text


def test_one_cause_is_told_once_and_a_file_with_people_not_at_all():
    unasked = {reach.NOT_ASKED: 9}
    files = [sent("ga4", name, left_out=unasked) for name in "ab"] + [sent("ga4", "c", people=1, left_out=unasked)]

    [text] = why_empty(SITE, files)

    assert text.startswith("Nobody is exported to ga4 for a, b. ")
