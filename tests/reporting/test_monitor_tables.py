"""What `monitor` and the morning report say of revenue."""

import pytest

from intentcast.campaigns.lift import Arm, Lift
from intentcast.config.load import load_site
from intentcast.ingest.feed_checks import Health
from intentcast.monitoring.findings import Findings
from intentcast.reporting.monitor_metrics import metrics
from intentcast.reporting.monitor_tables import revenue_table
from intentcast.reporting.morning import Morning
from tests.rows import day
from tests.shop import Shop


@pytest.mark.parametrize(("in_target", "in_control"), [(0, 0), (40, 0), (0, 4)])
def test_no_revenue_figure_rests_on_purchases_without_a_value(tmp_path, in_target, in_control):
    site, is_valued = load_site(Shop(tmp_path).config), not (in_target or in_control)
    lift = Lift(Arm(9000, 200, 20_000, 3e6, in_target), Arm(1000, 10, 1000, 2e5, in_control), days=10)
    findings = Findings(day("03-20"), site.monitor, {}, {"came_close": lift})

    (card,) = Morning(site, day("03-20"), {}, {"purchase": findings}, {}, 0, Health(), [], []).lifts()

    assert metrics(findings)["lift/came_close/target_buyers"] == 200
    assert any("revenue" in name for name in metrics(findings)) == is_valued
    assert bool(revenue_table(findings).rows) == is_valued
    assert ("In net revenue it is +11,000" if is_valued else "There is no revenue figure") in " ".join(card.lines)
