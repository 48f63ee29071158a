import tomllib

import pytest

from intentcast.cli.render import render
from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.steps.init import init

pytestmark = pytest.mark.usefixtures("spark")


def said(capsys):
    return " ".join(capsys.readouterr().out.split())


def test_init_says_what_it_found_and_writes_settings_that_load(tmp_path, capsys):
    (tmp_path / "logs").mkdir()
    hostile = 'at"\n[spark]'
    rows = [f"v{day},{day}/03/2025 10:00,Page View" for day in range(1, 21)]
    rows += [f"early{n},02/03/2025 11:00,BUY" for n in range(100)]
    rows += [f"late{n},07/03/2025 11:00,BUY" for n in range(20)]
    rows += ["v1,25/03/2025 10:00,search", "v1,never,BUY", "v1"]
    header = 'Visitor,"' + hostile.replace('"', '""') + '",Action\n'
    (tmp_path / "logs" / "march.csv").write_text(header + "\n".join(rows) + "\n")
    config = tmp_path / "settings" / "site.toml"

    render(init(str(tmp_path / "logs"), config, timezone="Europe/Berlin"))

    report = said(capsys)
    assert "Format: table" in report
    assert "Days: 21, from 2025-03-01 to 2025-03-25; 20 in a row up to 2025-03-20" in report
    assert "Visitors: 140 Events: 141 (BUY 120, Page View 20, search 1)" in report
    assert "Rejected rows: 2 (bad_time 1, unreadable 1)" in report
    assert "Page views: Page View Carts: none found" in report
    assert (
        "Visitor model: not enough data to train it, so the rule will rank Found: days in a row 20 (22 needed)"
        in report
    )
    assert "Session model: enough data to train it" in report
    assert "buyers before the test period 100 (100 needed), buyers in it 20 (20 needed)" in report

    site = load_site(config)
    assert tomllib.loads(config.read_text())["logs"]["path"] == "../logs"
    assert (site.logs.timezone, site.logs.date_order, site.logs.columns.time) == ("Europe/Berlin", "dmy", hostile)
    assert (site.events.page_view, site.outcome.events) == (["Page View"], ["BUY"])


def test_ambiguous_dates_leave_the_settings_alone_until_their_order_is_given(tmp_path, capsys):
    logs, config = tmp_path / "a.csv", tmp_path / "site.toml"
    logs.write_text("visitor,time\nann,03/04/2025\n")
    config.write_text("mine")

    with pytest.raises(UserError, match="--force"):
        init(str(logs), config, date_order="mdy")
    with pytest.raises(UserError, match=r"(?s)Line 2 of a\.csv.*--date-order"):
        init(str(logs), config, force=True)
    assert config.read_text() == "mine"

    render(init(str(logs), config, force=True, date_order="mdy"))
    assert load_site(config).logs.date_order == "mdy"
    assert "from 2025-03-04" in (report := said(capsys))
    assert "Outcome: none found. Name its events or pages under [outcome]." in report


def test_a_counter_is_no_event_id_and_two_event_columns_are_read_as_one(tmp_path, capsys):
    (tmp_path / "logs").mkdir()
    for visitor in ("ann", "bob"):
        actions = ["pageview,", "pageview,detail", "event,add", "event,purchase"]
        rows = [f"{visitor},2025-03-01 10:0{n},{n},{action}" for n, action in enumerate(actions)]
        (tmp_path / "logs" / f"{visitor}.csv").write_text("\n".join(["visitor,time,event_id,type,action", *rows, ""]))

    render(init(str(tmp_path / "logs"), tmp_path / "site.toml"))

    site = load_site(tmp_path / "site.toml")
    assert 'The column "event_id" is left out' in said(capsys)
    assert site.logs.columns.choices() == {"visitor": ["visitor"], "time": ["time"], "event": ["action", "type"]}
    assert (site.events.page_view, site.events.cart) == (["detail", "pageview"], ["add"])
    assert site.outcome.events == ["purchase"]


@pytest.mark.parametrize("event", ["", "purchase"], ids=["an orders file", "logs of purchases"])
def test_a_site_with_only_orders_scores_only_customers(tmp_path, capsys, event):
    header = "user_id,time,order_id,value" + (event and ",event")
    rows = [f"ann,2025-03-0{day} 10:00,{day},9.5" + (event and f",{event}") for day in (1, 3)]
    (tmp_path / "orders.csv").write_text("\n".join([header, *rows, ""]))

    render(init(str(tmp_path / "orders.csv"), tmp_path / "site.toml", timezone="Europe/London"))

    written, report = tomllib.loads((tmp_path / "site.toml").read_text()), said(capsys)
    assert written["predictions"] == {"targets": ["customer"]}
    assert ("orders" in written, "path" in written["logs"]) == (not event, bool(event))
    assert load_site(tmp_path / "site.toml").logs.timezone == "Europe/London"
    assert "Days: 2, from 2025-03-01 to 2025-03-03" in report
    assert "There are only orders" in report


def test_no_settings_are_written_that_reject_most_rows(tmp_path):
    (tmp_path / "a.csv").write_text("user_id,time\n,2025-03-01\n,2025-03-01\nann,2025-03-01\n")

    with pytest.raises(UserError, match=r'2 of the 3 rows have no visitor .* visitor = "user_id"'):
        init(str(tmp_path / "a.csv"), tmp_path / "site.toml")

    assert not (tmp_path / "site.toml").exists()


def test_a_misspelt_zone_gets_the_nearest_one(tmp_path):
    with pytest.raises(UserError, match='Did you mean "Europe/Berlin"'):
        init(str(tmp_path), tmp_path / "site.toml", timezone="europe/berlin")


@pytest.mark.parametrize(
    ("folder", "log_format", "facts"),
    [
        ("ga4/events_20201101.parquet", "ga4", ["Days: 1,", "Outcome: purchase"]),
        ("yoochoose", "yoochoose", ["Visitors: 3,520", "page_view 14,301"]),
        ("yoochoose-16k", "table", ["Visitors: 16,077 Events: 63,849", "Orders: 2,394"]),
        ("taobao", "table", ["Visitors: 815", "unreadable 1", "Page views: pv Carts: cart Outcome: buy"]),
        ("snowplow", "snowplow", ["Page views: page_view"]),
    ],
)
def test_real_logs_are_recognised(real_logs, tmp_path, capsys, folder, log_format, facts):
    render(init(str(real_logs / folder), tmp_path / "site.toml"))

    report = said(capsys)
    assert load_site(tmp_path / "site.toml").logs.format == log_format
    assert [fact for fact in facts if fact not in report] == []
