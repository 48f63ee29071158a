"""What the morning report says of a segment's forecasts."""

import pytest

from intentcast.config.load import load_site
from intentcast.ingest.feed_checks import Health
from intentcast.monitoring.night import Night
from intentcast.reporting.morning import Morning
from intentcast.segments.sizes import Size
from tests.rows import day
from tests.shop import Shop


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (Size(people=500), "500 people."),
        (Size(people=500, expected=10, horizon_days=7), "500 people. About 1 in 50 is expected to buy within 7 days."),
        (
            Size(people=500, unscored=100, expected=300, expected_revenue=12_345, horizon_days=28),
            "500 people. Of the 400 who have a score, about 75% are expected to buy within 28 days. "
            "They are expected to spend about 12,000.",
        ),
    ],
)
def test_a_segments_forecast_has_its_own_horizon_and_covers_only_those_with_a_score(tmp_path, size, expected):
    site, night = load_site(Shop(tmp_path).config), day("03-20")
    nights = {night: Night(sizes=dict.fromkeys(site.enabled_segments, size))}

    cards = Morning(site, night, nights, {}, {}, 0, Health(), [], []).today()

    assert {line for card in cards for line in card.lines} == {expected}
