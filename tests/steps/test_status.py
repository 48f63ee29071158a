import json
from datetime import timedelta

import pytest

from intentcast import Project
from intentcast.cli import main
from intentcast.steps import status as step
from tests.rows import day
from tests.servers import free_port
from tests.shop import last_day


def shown(capsys, config, *options):
    with pytest.raises(SystemExit, match="0"):
        main(["status", "-c", str(config), *options])
    return capsys.readouterr().out


def test_status_shows_the_night_the_gaps_the_alarms_and_the_exports(shop, capsys, monkeypatch):
    assert "There is no warehouse yet" in shown(capsys, shop.config)
    assert not shop.warehouse.exists()
    for on in ("03-01", "03-03"):
        shop.deliver(on, ann=["10:00", "10:05,purchase"], bob=["11:00"])
    shop.set(export={"nightly": True, "to": ["csv"], "segments": ["recent_buyers"]}, segments={"control_percent": 0})
    shop.night("03-03", accept=True)
    alarms = shop.warehouse / "_alarms.json"
    alarms.write_text(json.dumps(json.loads(alarms.read_text()) | {"reasons": {"purchase": ["Its AUC has fallen."]}}))
    monkeypatch.setattr(step, "today_at", lambda site: day("03-06"))
    capsys.readouterr()

    with shop.run():
        found, text = json.loads(shown(capsys, shop.config, "--json")), shown(capsys, shop.config)

    assert (found["last_night"]["day"], found["last_night"]["days_behind"]) == ("2025-03-03", 2)
    assert found["days_without_logs"] == ["2025-03-02", "2025-03-04", "2025-03-05"]
    assert found["unpublished_nights"] == ["2025-03-04", "2025-03-05"]
    assert [(one["target"], one["alarms"]) for one in found["models"]] == [
        ("visitor", ["Its AUC has fallen."]),
        ("session", []),
    ]
    assert [(one["destination"], one["segment"], one["people"]) for one in found["exports"]] == [
        ("csv", "recent_buyers", 1)
    ]
    assert [(one["command"], one["state"]) for one in found["runs"]] == [("test", "succeeded")]
    for line in ("2 days behind", "2025-03-02, 2025-03-04 to 2025-03-05", "Its AUC has fallen.", "in use by `test`"):
        assert line in text


def test_a_champions_age_is_shown_and_a_registry_that_is_down_is_only_reported(trained, monkeypatch):
    monkeypatch.setattr(step, "today_at", lambda site: last_day(trained) + timedelta(days=11))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

    assert {(one.model, one.age_days) for one in Project(trained / "site.toml").status().models} == {("blend", 10)}

    monkeypatch.setenv("INTENTCAST_TRACKING__URI", f"http://127.0.0.1:{free_port()}")
    found = Project(trained / "site.toml").status()
    assert (found.models, found.last_night.day) == ([], last_day(trained))
    assert "refuses the connection" in found.problems[0]
