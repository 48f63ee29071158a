"""The product with its logs and warehouse in buckets, on a cluster whose workers see none of the driver's files."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import pandas as pd
import tomli_w

from intentcast import Project
from intentcast.packaging import package_zip
from tests.servers import SPARK_HOME, environment, free_port, python_without_the_product, serving, standalone_cluster
from tests.shop import QUICK_SPARK, contents, intentcast, read_delta, read_table, traces
from tests.small_shop import SETTINGS, write_small_shop

JOBS = Path(__file__).parents[1] / "jobs"
TABLES = (
    "events",
    "rejected",
    "sessions",
    "purchases",
    "visitor_examples",
    "visitor_scores",
    "session_scores",
    "segments",
)

# One application does the first days' work, since each start of a cluster's executors takes as long as a night.
FIRST_DAYS = """
from intentcast import Project

project = Project("site.toml")
project.run(until="2025-03-15")
project.export()
project.nightly("2025-03-16")
project.export()
assert project.monitor().findings["purchase"].lifts
"""


def same_rows(rows):
    table = pd.DataFrame(rows).drop(columns="reasons", errors="ignore")
    table = table.map(lambda value: str(value) if isinstance(value, list | dict) else value)
    exact = [name for name in table if table[name].dtype != float]
    return table.sort_values(exact, ignore_index=True)


def test_a_cluster_on_an_object_store_gives_the_rows_that_one_machine_gives_on_a_folder(
    spark, s3, bucket, tmp_path, monkeypatch
):
    here, driver, events = tmp_path / "here", tmp_path / "driver", tmp_path / "driver/events"
    write_small_shop(spark, here)
    events.mkdir(parents=True)
    # Trees read their batches through Petastorm as networks do, and take half the time.
    monkeypatch.setenv("INTENTCAST_TRAINING__MODEL", "lightgbm")
    logs, warehouse, port = s3.new_bucket(), f"{bucket}/a shop", free_port()
    s3.upload(here / "logs", f"{logs}/ga4")
    s3.files.put_file(here / "customers.csv", f"{logs}/customers.csv")
    places = {
        "logs": SETTINGS["logs"] | {"path": f"{logs}/ga4"},
        "customers": SETTINGS["customers"] | {"path": f"{logs}/customers.csv"},
        "warehouse": {"path": warehouse},
        "tracking": {"uri": f"http://127.0.0.1:{port}"},
    }
    (driver / "site.toml").write_text(tomli_w.dumps(SETTINGS | places))
    (driver / "first_days.py").write_text(FIRST_DAYS)
    env = environment(python_without_the_product(tmp_path / "python"))
    properties = QUICK_SPARK | s3.spark_properties | {"spark.ui.enabled": "false"}
    properties |= {"spark.eventLog.enabled": "true", "spark.eventLog.dir": events, "spark.eventLog.compress": "false"}
    properties |= {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"}

    def submit(job, *arguments):
        options = [f"--conf={name}={value}" for name, value in properties.items()]
        command = [SPARK_HOME / "bin/spark-submit", "--master", master, *options, "--py-files", code, job, *arguments]
        done = subprocess.run(command, env=env | {"TMPDIR": str(driver)}, cwd=driver, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-9000:] + done.stderr[-9000:]

    with ExitStack() as servers:
        mlflow = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
        mlflow += ["--backend-store-uri", f"sqlite:///{driver}/mlflow.db", "--artifacts-destination", driver / "models"]
        quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        servers.enter_context(
            serving(mlflow, driver / "mlflow.log", "Application startup complete", os.environ | quiet)
        )
        master = servers.enter_context(standalone_cluster(tmp_path, env, hidden=driver))
        code = shutil.copy(package_zip(), driver / "intentcast.zip")

        submit(driver / "first_days.py")
        listed = pd.read_csv(s3.files.open(f"{warehouse}/exports/2025-03-16/csv/recent_buyers.csv"), dtype=str)
        user, device = listed[["user_id", "visitor_id"]].dropna().iloc[0]
        submit(JOBS / "explain_job.py", "--user", user, "--output", "answer.json")
        decisions = json.loads((driver / "answer.json").read_bytes())["decisions"]
        assert any(one["segments"]["recent_buyers"]["is_member"] for one in decisions["profiles"])
        assert decisions["profiles"][0]["segments"]["unlikely"]["causes"]
        submit(JOBS / "forget_job.py", "--user", user)
        assert traces(s3.download(warehouse, tmp_path / "forgotten"), device) == ["_removals.json"]
        status = json.loads(intentcast("status", "--json", cwd=driver).stdout)

        monkeypatch.chdir(here)
        exec(FIRST_DAYS)
        Project().forget(user=user)
        visit = pd.DataFrame({"visitor_id": ["new"], "time": ["2025-03-16 10:00"], "event": ["page_view"]})
        scores = [Project(folder / "site.toml").score_events(visit, date(2025, 3, 16)) for folder in (here, driver)]

    copy = s3.download(warehouse, tmp_path / "after")
    for name in TABLES:
        rows = same_rows(read_delta(warehouse, name))
        pd.testing.assert_frame_equal(rows, same_rows(read_delta(here / "warehouse", name)), rtol=1e-4, obj=name)
        assert len(read_table(copy, name)) == len(rows) > 0
    exported = [contents(folder / "exports") for folder in (copy, here / "warehouse")]
    lengths = [{name: len(text.splitlines()) for name, text in files.items()} for files in exported]
    assert lengths[0] == lengths[1] != {}
    # Only the CRM's file has scores, whose last digits may differ.
    assert all(exported[0][name] == text for name, text in exported[1].items() if "/csv/" not in name)
    pd.testing.assert_frame_equal(*scores, rtol=1e-4)
    assert (status["last_night"]["day"], status["problems"]) == ("2025-03-16", [])
    assert (
        {one["model"] for one in status["models"]} == {one.model for one in Project().status().models} == {"lightgbm"}
    )
    assert "came_close" in (copy / "reports/2025-03-16.html").read_text()

    logged = [json.loads(line) for log in events.glob("*/events_*") for line in log.read_text().splitlines()]
    tasks = [one for one in logged if one["Event"] == "SparkListenerTaskEnd" and "sent to Python workers" in str(one)]
    assert {task["Task Info"]["Executor ID"] for task in tasks} == {"0", "1"}
