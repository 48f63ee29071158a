import json
import shutil
import signal
import subprocess
import sys

import pytest

from intentcast.errors import UserError
from tests.shop import Shop, contents, intentcast
from tests.storage.killing import dying_at_rename

TABLES = ("events", "sessions", "session_scores", "visitor_scores", "segments")


def test_a_second_run_is_refused_and_told_who_has_the_warehouse(shop):
    shop.deliver("03-01", ann=["10:00"])

    with shop.run() as run:
        second = intentcast("sessionize", "-c", shop.config)

    assert second.returncode == 2
    assert f"in use by `test` ({run.record.process}" in second.stderr
    assert shop.table("runs", "state") == [("succeeded",)]


@pytest.mark.slow
def test_a_night_killed_at_any_stage_shows_no_mixed_day_and_the_next_run_repairs_it(shop, tmp_path):
    shop.deliver("03-01", ann=["10:00", "10:05,purchase"], old=["23:50"])
    shop.night("03-01")
    shop.deliver("03-01", ann=["10:00", "10:05,purchase"], new=["23:50", "23:55"])
    unharmed = Shop(tmp_path / "unharmed")
    shutil.copytree(shop.folder, unharmed.folder, dirs_exist_ok=True)
    before = {name: shop.table(name) for name in TABLES}
    unharmed.night("03-01")
    after = {name: unharmed.table(name) for name in TABLES}

    # While staging, between two tables of the logs, and between the scores and the segments.
    for moment in ("new/sessions", "warehouse/sessions", "warehouse/segments"):
        night = f"from intentcast.cli import main; main(['nightly', '--day', '2025-03-01', '-c', {str(shop.config)!r}])"
        done = subprocess.run([sys.executable, "-c", dying_at_rename(moment) + night], capture_output=True)

        assert done.returncode == -signal.SIGKILL, done.stderr
        assert all(shop.table(name) in ([], before[name], after[name]) for name in TABLES)

    shop.night("03-01")
    assert {name: shop.table(name) for name in TABLES} == after != before
    assert shop.table("runs", "state") == [("killed",)] * 3 + [("succeeded",)] * 2


def test_a_warehouse_of_a_later_format_is_refused_untouched(shop):
    with shop.run():
        identity = shop.warehouse / "_warehouse.json"
        identity.write_text(json.dumps(json.loads(identity.read_text()) | {"format_version": 99}))
    before = contents(shop.warehouse)

    with pytest.raises(UserError, match=r"(?s)format 99.*Upgrade"):
        shop.sessionize()

    assert contents(shop.warehouse) == before


@pytest.mark.parametrize(
    ("path", "message"), [("logs", "not a warehouse.*03-01.csv"), ("memory://w", "renamed atomically")]
)
def test_a_place_that_cannot_be_a_warehouse_is_refused(shop, path, message):
    shop.deliver("03-01", ann=["10:00"])
    shop.set(warehouse={"path": path})

    with pytest.raises(UserError, match=message):
        shop.sessionize()

    assert list(contents(shop.logs)) == ["03-01.csv"]
