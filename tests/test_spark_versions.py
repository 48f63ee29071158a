"""Nights on the oldest Spark and on one that refuses settings, and the tables in a second implementation of Delta."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql.conf import RuntimeConfig

from intentcast import Project, cluster
from tests import tools
from tests.shop import last_day, read_delta
from tests.storage.writers import write

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
SAIL = "pysail==0.7.2"

ON_THE_OLDEST = """
import sys, pyspark
from intentcast import Project

project = Project()
project.sessionize(rebuild=True)
project.features()
project.nightly(sys.argv[1])
project.export()
project.monitor()
project.train("visitor", model="lightgbm")
project.forget(visitor=project.table("events").first().visitor_id, dry_run=True)
print(project.table("segments").sparkSession.version)
"""

IN_SAIL = """
import json, sys
from pathlib import Path
from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession

server = SparkConnectServer("127.0.0.1", 0)
server.start()
spark = SparkSession.builder.remote("sc://%s:%s" % server.listening_address).getOrCreate()
"""

EVERY_TABLE = """
from intentcast import Project
from intentcast.storage.catalog import register_tables
from intentcast.storage.tables import RUNS
from intentcast.storage.warehouse import Warehouse

warehouse = Warehouse(Path("warehouse").resolve())
read = spark.read.format("delta").load
found = {table.name: read(str(warehouse.root / table.name)).toArrow().num_rows for table in warehouse.tables()}
for _ in range(2):
    register_tables(spark, warehouse, "shop", warehouse.days(RUNS)[-1])
segments = Project(spark=spark).table("segments", sys.argv[1])
print(json.dumps([found, spark.table("shop.segments").count(), segments.select("segment", "visitor_id").collect()]))
"""

POLLING = """
counts = []
while not Path("done").exists():
    try:
        rows = spark.read.format("delta").load(sys.argv[1]).groupBy("visitor_id").count().collect()
        counts.append([row["count"] for row in rows])
    except Exception as error:
        # A query that began before its files were replaced fails, and is run again.
        assert "not found" in str(error).lower() or "no such file" in str(error).lower(), error
    Path("polling").touch()
print(json.dumps(counts))
"""


def published(folder):
    names = ("segments", "session_scores", "sessions", "purchases")
    frames = {
        name: pd.DataFrame(read_delta(folder / "warehouse", name)).drop(columns="reasons", errors="ignore")
        for name in names
    }
    return {
        name: rows.sort_values([column for column in rows if rows[column].dtype != float], ignore_index=True)
        for name, rows in frames.items()
    }


def assert_same(found, expected):
    for name in expected:
        pd.testing.assert_frame_equal(found[name], expected[name], rtol=1e-4, obj=name)


def python(code, *arguments, cwd, others=()):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=cwd, env=tools.with_oldest_spark(*others), **pipes)


def last_line(process):
    printed, errors = process.communicate()
    assert process.returncode == 0, errors[-9000:]
    return printed.splitlines()[-1]


def test_the_oldest_spark_publishes_the_night_that_the_newest_does(trained_copy):
    expected = published(trained_copy)

    assert last_line(python(ON_THE_OLDEST, last_day(trained_copy), cwd=trained_copy)) == tools.OLDEST_SPARK

    assert_same(published(trained_copy), expected)


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_a_session_that_refuses_settings_publishes_the_same_night(spark, trained_copy, monkeypatch, ansi):
    """Serverless platforms let a job set only a few keys, and differ in their ANSI mode."""

    def set_if_allowed(self, key, value):
        if key not in ("spark.sql.session.timeZone", "spark.sql.legacy.timeParserPolicy"):
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
        set_anything(self, key, value)

    expected, set_anything, session = published(trained_copy), RuntimeConfig.set, spark.newSession()
    for key in cluster._PREFERRED:
        session.conf.unset(key)
    session.conf.set("spark.sql.ansi.enabled", ansi)
    session.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    monkeypatch.setattr(RuntimeConfig, "set", set_if_allowed)
    project = Project(trained_copy / "site.toml", session)

    project.sessionize(rebuild=True)
    project.nightly(last_day(trained_copy))

    assert session.conf.get("spark.sql.parquet.outputTimestampType") == "INT96"
    assert_same(published(trained_copy), expected)


def test_sail_reads_every_table_by_its_path_and_by_its_name(trained, tmp_path):
    # Sail finds no table at a path with a space.
    trained_copy = shutil.copytree(trained, tmp_path / "shop")
    warehouse = trained_copy / "warehouse"

    found, named, members = json.loads(
        last_line(python(IN_SAIL + EVERY_TABLE, last_day(trained_copy), cwd=trained_copy, others=[SAIL]))
    )

    assert found == {
        log.parent.name: len(read_delta(warehouse, log.parent.name))
        for log in warehouse.glob("*/_delta_log")
        if log.parent.name != "_lease"
    }
    segments = [[row["segment"], row["visitor_id"]] for row in read_delta(warehouse, "segments")]
    assert (named, sorted(members, key=str)) == (len(segments), sorted(segments, key=str))
    assert named > 100


def test_a_reader_that_polls_while_days_are_replaced_never_gets_a_wrong_count(tmp_path):
    write(tmp_path / "warehouse", "0")
    reader = python(IN_SAIL + POLLING, tmp_path / "warehouse/events", cwd=tmp_path, others=[SAIL])
    while not (tmp_path / "polling").exists():
        assert reader.poll() is None, reader.communicate()
        time.sleep(0.1)

    for number in range(1, 60):
        write(tmp_path / "warehouse", str(number))
    (tmp_path / "done").touch()

    counts = json.loads(last_line(reader))
    assert counts == [[4]] * len(counts)
    assert len(counts) > 30
