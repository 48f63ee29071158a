"""What the first release stored opens with this code. That release is taken from the repository's history."""

import os
import shutil
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest

from intentcast.registry.access import registry_of
from intentcast.schemas import Target
from intentcast.steps.export import export
from intentcast.steps.monitor import monitor
from intentcast.steps.nightly import nightly
from intentcast.steps.train import train
from tests.by_hand import purchases_by_hand
from tests.shop import contents, intentcast, opened, read_delta, read_table, traces
from tests.small_shop import write_small_shop
from tests.storage.killing import dying_command

ROOT, FORMAT_1 = Path(__file__).parents[1], "286a47b"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a clone")]


# The release is killed between the renames that replace a day of `events`.
KILLED_AT_A_RENAME = """
import os, signal, sys
from intentcast.cli import main

def die(event, arguments):
    if event == "os.rename" and "warehouse/events/day=" in str(arguments[1]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die)
main(["sessionize"])
"""


@pytest.fixture
def release(tmp_path):
    """The environment in which the first release runs."""
    subprocess.run(["git", "archive", "-o", tmp_path / "released.tar", FORMAT_1, "lib"], cwd=ROOT, check=True)
    subprocess.run(["tar", "xf", "released.tar"], cwd=tmp_path, check=True)
    return os.environ | {"PYTHONPATH": str(tmp_path / "lib")}


def test_a_change_that_the_release_left_half_done_is_finished_and_its_catalog_is_kept(shop, release):
    del shop.settings["predictions"]
    shop.set(warehouse={"catalog": "shop"})
    shop.deliver("03-01", ann=["10:00"])
    assert intentcast("sessionize", cwd=shop.folder, env=release).returncode == 0
    shop.deliver("03-01", name="late.csv", bob=["11:00"])
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME], cwd=shop.folder, env=release)
    assert (killed.returncode, shop.table("events")) == (-signal.SIGKILL, [])
    shutil.rmtree(shop.logs)
    shop.logs.mkdir()
    shop.deliver("03-02", cat=["12:00"])

    done = intentcast("sessionize", cwd=shop.folder)

    assert done.returncode == 0, done.stderr
    assert sorted(row["visitor_id"] for row in read_delta(shop.warehouse, "sessions")) == ["ann", "bob", "cat"]
    assert sorted(row["state"] for row in read_delta(shop.warehouse, "runs")) == ["killed", "succeeded", "succeeded"]


def test_a_warehouse_and_models_of_format_1_open_after_kills_and_their_next_night_runs(spark, tmp_path, release):
    folder = write_small_shop(spark, tmp_path / "shop", without=["predictions"])
    warehouse, night = folder / "warehouse", date(2025, 3, 16)
    last_file = (folder / "logs/events_20250316.parquet").rename(tmp_path / "last.parquet")

    def released(*arguments):
        return intentcast(*arguments, cwd=folder, env=release)

    for command in (["run"], ["export"]):
        assert (done := released(*command)).returncode == 0, done.stdout + done.stderr
    forgotten = read_table(warehouse, "logins")[0]
    assert released("forget", "--user", forgotten["user_id"]).returncode == 0
    assert not (warehouse / "purchases").exists()
    published = ("events", "rejected", "segments", "visitor_scores", "session_scores", "exports", "reports", "models")
    before = {name: contents(warehouse / name) for name in published}

    last_file.rename(folder / "logs/events_20250316.parquet")
    rows = {name: len(read_table(warehouse, name)) for name in published[:5]}
    for moment in ("flush_commit rejected", "move_file _warehouse.json", "commit refunds"):
        killed = subprocess.run([*dying_command(moment), "export", "-c", folder / "site.toml"], cwd=ROOT)
        assert killed.returncode == -signal.SIGKILL
        assert len(read_delta(warehouse, "events")) == rows["events"]
    with opened(folder):
        assert {name: len(read_delta(warehouse, name)) for name in rows} == rows
    with opened(folder) as run:
        nightly(run, night)
        sent = export(run).files
        assert monitor(run).findings["purchase"].lifts
        assert run.record.model_versions == {"visitor": 2, "session": 2}
        train(run, [Target.VISITOR], "lightgbm")

    assert all(before[name].items() <= contents(warehouse / name).items() for name in published)
    assert {row["model"] for row in read_table(warehouse, "segments", night)} == {"blend"}
    assert any(one.removed for one in sent)
    assert traces(warehouse / "events", forgotten["visitor_id"]) == []
    purchases = pd.read_parquet(warehouse / "purchases")
    assert sorted(purchases.time) == sorted(purchases_by_hand(warehouse).time) != []
    assert '"Champion"' in registry_of(run).file(registry_of(run).versions(Target.VISITOR)[-1], "comparison.json")

    mlflow.set_tracking_uri(registry_of(run).store.uri)
    try:
        model = mlflow.pyfunc.load_model("models:/intentcast-visitor/2")
    finally:
        mlflow.set_tracking_uri(None)
    examples = pd.read_parquet(warehouse / "visitor_examples/day=2025-03-10")
    assert 0 < model.predict(examples[model.metadata.signature.inputs.input_names()]).mean() < 0.2
    assert "has format 2" in released("nightly", "--day", night).stderr
