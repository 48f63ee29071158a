import pytest

from intentcast.config.site import Site
from intentcast.segments.members import Membership
from intentcast.segments.standing import why_out

SEGMENTS = {
    "max_times": 3,
    "first": {"min_orders": 1, "priority": 1},
    "last": {"min_orders": 1, "priority": 3},
    "vip": {
        "min_churn_probability": 0.5,
        "min_past_revenue": 100,
        "countries": ["DE"],
        "exclude": ["first"],
        "priority": 2,
        "rank_by": "orders",
        "max_size": 2000,
        "min_size": 50,
    },
}
SITE = Site.model_validate({"logs": {"path": "/l", "format": "ga4"}, "warehouse": {"path": "/w"}, "segments": SEGMENTS})
QUALIFIES = {
    **{f"in_{name}": False for name in SITE.enabled_segments},
    **{"met_vip": 0b1111, "meets_first": False, "rested_vip": True},
    **{"past_revenue_purchase": 1234.5, "churn_probability_purchase": None, "orders_purchase": 2},
}


def causes(too_small=(), **row):
    chosen = Membership(None, SITE.enabled_segments, dict(too_small))
    return why_out(chosen, "vip", SITE.segments, QUALIFIES | row)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"in_vip": True}, {}),
        (
            {"met_vip": 0b0101},
            {
                "min_churn_probability": "Does not meet “chance of staying away is at least 50%” "
                "(churn probability: none).",
                "countries": "Does not meet “is in DE”.",
            },
        ),
        (
            {"met_vip": 0b1011, "past_revenue_purchase": 42.0},
            {"min_past_revenue": "Does not meet “past revenue is at least 100” (past revenue: 42.00)."},
        ),
        (
            {"meets_first": True, "in_first": True, "rested_vip": False},
            {
                "exclude": "Qualifies for first, which this segment excludes.",
                "max_times": "Has reached the frequency cap of 3 of any 7 nights.",
                "priority": "Is in first, which has priority.",
            },
        ),
        ({"in_last": True}, {"max_size": "Qualifies, but is not among the first 2,000 (orders: 2)."}),
        ({"too_small": {"vip": 3}}, {"min_size": "Qualifies, but the segment is left empty unless 50 people do."}),
    ],
    ids=["member", "conditions", "value", "limits", "falls through to a lower priority", "too small"],
)
def test_each_setting_that_keeps_someone_out_is_named(row, expected):
    assert causes(**row) == expected
