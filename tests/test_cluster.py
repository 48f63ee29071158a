"""The same commands on a standalone cluster, through Spark Connect, and in a session that is there already."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomli_w

from tests.servers import SPARK_HOME, environment, free_port, python_without_the_product, serving, standalone_cluster
from tests.shop import QUICK_SPARK, intentcast, last_day, read_table, traces

JOBS = Path(__file__).parents[1] / "jobs"
QUICK = [f"--conf={name}={value}" for name, value in (QUICK_SPARK | {"spark.ui.enabled": "false"}).items()]


def segments(demo):
    rows = pd.read_parquet(demo / f"warehouse/segments/day={last_day(demo)}")
    return rows.sort_values(["segment", "visitor_id"], ignore_index=True).drop(columns="reasons")


def deliver_the_last_day_again(demo):
    last = max((demo / "logs").glob("*.parquet"))
    last.with_name(f"again_{last.name}").write_bytes(last.read_bytes())


@pytest.mark.slow
def test_two_workers_without_the_code_or_the_registry_give_the_night_that_one_machine_gives(trained_copy, tmp_path):
    before, env = segments(trained_copy), environment(python_without_the_product(tmp_path / "python"))
    deliver_the_last_day_again(trained_copy)
    (tmp_path / "events").mkdir()
    with standalone_cluster(tmp_path, env) as master:
        properties = [
            f"spark.eventLog.dir={tmp_path / 'events'}",
            "spark.eventLog.enabled=true",
            "spark.eventLog.compress=false",
        ]
        properties += ["spark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1", "spark.sql.shuffle.partitions=2"]
        submit = [SPARK_HOME / "bin/spark-submit", "--master", master, *QUICK, *(f"--conf={one}" for one in properties)]
        done = subprocess.run(
            [*submit, JOBS / "nightly_job.py", "--day", str(last_day(trained_copy))],
            env=env | {"PYSPARK_DRIVER_PYTHON": sys.executable},
            cwd=trained_copy,
            capture_output=True,
            text=True,
        )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "duplicate" in done.stdout
    pd.testing.assert_frame_equal(segments(trained_copy), before, rtol=1e-4)
    events = [json.loads(line) for log in tmp_path.glob("events/*/events_*") for line in log.read_text().splitlines()]
    tasks = [event for event in events if event["Event"] == "SparkListenerTaskEnd"]
    assert {task["Task Info"]["Executor ID"] for task in tasks if "data sent to Python workers" in str(task)} == {
        "0",
        "1",
    }


@pytest.mark.slow
def test_every_step_runs_through_spark_connect_from_a_machine_without_java(trained_copy, tmp_path):
    before, env, port = (
        segments(trained_copy),
        environment(python_without_the_product(tmp_path / "python")),
        free_port(),
    )
    deliver_the_last_day_again(trained_copy)
    (trained_copy / "warehouse/_state.json").unlink()
    binding = [f"--conf=spark.connect.grpc.binding.{one}" for one in ("address=127.0.0.1", f"port={port}")]
    server = [SPARK_HOME / "bin/spark-submit", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    client = {"SPARK_REMOTE": f"sc://127.0.0.1:{port}", "PATH": "", "INTENTCAST_TRAINING__EPOCHS": "1"}
    person = before[before.arm == "target"].person_id.iloc[0]

    def run(*arguments):
        done = intentcast(*arguments, cwd=trained_copy, env=client)
        assert done.returncode == 0, done.stdout + done.stderr

    with serving(
        [*server, "--master", "local[2]", "--driver-memory", "2g", *QUICK, *binding, "--conf=spark.log.level=INFO"],
        tmp_path / "connect.log",
        "Spark Connect server started",
        env,
    ):
        run("nightly", "--day", last_day(trained_copy))
        pd.testing.assert_frame_equal(segments(trained_copy), before, rtol=1e-4)
        run("train", "--target", "visitor")
        run("export", "--to", "google", "--to", "csv")
        run("monitor")
        assert traces(trained_copy / "warehouse/exports", person)
        run("forget", "--visitor", person)

    assert traces(trained_copy / "warehouse/exports", person) == []
    done = intentcast("export", cwd=trained_copy, env=client)
    assert (done.returncode, "No Spark Connect server answers" in done.stderr) == (2, True)
    assert {run["state"] for run in read_table(trained_copy / "warehouse", "runs")} == {
        "succeeded",
        "stopped",
    }


@pytest.mark.slow
def test_sparks_production_settings_give_the_tables_that_the_tests_quick_ones_do(trained_copy):
    def tables():
        names = ("purchases", "sessions", "visitor_examples", "session_examples")
        return {name: sorted(map(repr, read_table(trained_copy / "warehouse", name))) for name in names}

    before, members = tables(), segments(trained_copy)
    settings = tomllib.loads((trained_copy / "site.toml").read_text())
    del settings["spark"]
    (trained_copy / "site.toml").write_text(tomli_w.dumps(settings))

    for command in (["sessionize", "--rebuild"], ["features"], ["nightly", "--day", last_day(trained_copy)]):
        done = intentcast(*command, cwd=trained_copy)
        assert done.returncode == 0, done.stdout + done.stderr

    assert tables() == before
    pd.testing.assert_frame_equal(segments(trained_copy), members, rtol=1e-4)


def test_a_notebook_gets_its_session_back_with_its_own_time_zone(spark, shop):
    shop.deliver("03-01", ann=["23:50", "03-02 00:10"])
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        shop.sessionize()
        assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")

    assert shop.sessions("03-01") == [("ann", "23:50", "00:10", 2)]
    assert spark.range(3).count() == 3
