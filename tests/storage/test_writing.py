import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from intentcast.errors import UserError
from tests.shop import Shop, contents, intentcast, read_delta
from tests.storage.killing import dying_command

ROOT = Path(__file__).parents[2]
TABLES = ("events", "sessions", "session_scores", "visitor_scores", "segments")


def test_a_second_run_is_refused_and_told_who_has_the_warehouse(shop):
    shop.deliver("03-01", ann=["10:00"])

    with shop.run() as run:
        second = intentcast("sessionize", "-c", shop.config)

    assert second.returncode == 2
    assert f"in use by `test` ({run.record.process}" in second.stderr
    assert shop.table("runs", "state") == [("succeeded",)]


@pytest.mark.slow
def test_a_night_killed_at_any_stage_shows_no_mixed_day_and_the_next_run_repairs_it(shop, root, request, tmp_path):
    def tables(warehouse, names=TABLES):
        return {name: sorted(map(repr, read_delta(warehouse, name))) for name in names}

    def night(*command):
        arguments = ["nightly", "--day", "2025-03-01", "-c", shop.config]
        return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT)

    shop.set(tracking={"uri": f"sqlite:///{tmp_path}/mlflow.db"}, warehouse={"path": root})
    if root.startswith("s3://"):
        properties = shop.settings["spark"]["properties"] | request.getfixturevalue("s3").spark_properties
        shop.set(spark={"properties": properties})
    unharmed = Shop(tmp_path / "unharmed")
    for one in (shop, unharmed):
        one.deliver("03-01", ann=["10:00", "10:05,purchase"], old=["23:50"])
    unharmed.night("03-01")
    assert (done := night(sys.executable, "-m", "intentcast")).returncode == 0, done.stderr
    for one in (shop, unharmed):
        one.deliver("03-01", ann=["10:00", "10:05,purchase"], new=["23:50", "23:55"])
    before = tables(root)
    unharmed.night("03-01")
    after = tables(unharmed.warehouse)

    # Before the commit, between two tables of the logs, and between the scores and the segments.
    for moment in ("write_file journal.json", "commit sessions", "commit segments"):
        done = night(*dying_command(moment))

        assert done.returncode == -signal.SIGKILL, done.stderr
        assert all(rows in (before[name], after[name]) for name, rows in tables(root).items())

    assert (done := night(sys.executable, "-m", "intentcast")).returncode == 0, done.stderr
    assert tables(root) == after != before
    assert sorted(run["state"] for run in read_delta(root, "runs")) == ["killed"] * 3 + ["succeeded"] * 2


def test_a_warehouse_of_a_later_format_is_refused_untouched(shop):
    with shop.run():
        identity = shop.warehouse / "_warehouse.json"
        identity.write_text(json.dumps(json.loads(identity.read_text()) | {"format_version": 99}))
    before = contents(shop.warehouse)

    with pytest.raises(UserError, match=r"(?s)format 99.*Upgrade"):
        shop.sessionize()

    assert contents(shop.warehouse) == before


@pytest.mark.parametrize(("path", "message"), [("logs", "not a warehouse.*03-01.csv"), ("a%20b", "such as %20")])
def test_a_place_that_cannot_be_a_warehouse_is_refused(shop, path, message):
    shop.deliver("03-01", ann=["10:00"])
    shop.set(warehouse={"path": path})

    with pytest.raises(UserError, match=message):
        shop.sessionize()

    assert list(contents(shop.logs)) == ["03-01.csv"]
