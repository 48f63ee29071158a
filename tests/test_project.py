import logging
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.main import get_command

from intentcast import Progress, Project, UserError
from intentcast.cli.commands import app
from tests.rows import day

DOCS = Path(__file__).parents[1] / "docs"


class Recorded(Progress):
    def __init__(self):
        self.stages, self.results = [], []

    @contextmanager
    def stage(self, title):
        self.stages.append(title)
        yield lambda detail: None

    def result(self, result):
        self.results.append(result)


def test_every_command_is_a_method():
    assert [name for name in get_command(app).commands if not callable(getattr(Project, name, None))] == []


def test_importing_the_package_loads_no_large_library():
    code = "import sys; from intentcast import Project; print(*{name.split('.')[0] for name in sys.modules})"

    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert not set(loaded) & {"pyspark", "tensorflow", "mlflow", "pandas"}


def test_a_backfill_reports_each_night_prints_nothing_and_leaves_the_session_as_it_was(shop, spark, capsys, caplog):
    for on in ("03-01", "03-02"):
        shop.deliver(on, ann=["10:00", "10:05,purchase"], bob=["10:00"], cat=["10:00"])
    progress = Recorded()
    project = Project(shop.config, spark=spark, progress=progress)
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")

    try:
        with caplog.at_level(logging.INFO, "intentcast"):
            night = project.nightly("2025-03-02", first=day("03-01"))
        members = project.table("segments", day=night.day).where("segment = 'recent_buyers'").collect()
        assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")

    assert [(row.visitor_id, row.day) for row in members] == [("ann", day("03-02"))]
    assert (night.sizes["recent_buyers"].people, night.models["visitor"].model) == (1, "unfitted rule")
    assert night.report.is_file()
    assert [result.day for result in progress.results] == [day("03-01"), day("03-02")]
    assert "Scoring 2025-03-01" in progress.stages
    assert "Rows read 4 = accepted 4 + rejected 0" in caplog.messages
    assert night.warnings[0] in [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert capsys.readouterr().out == ""
    assert project.forget(visitor="ann", dry_run=True).rows["events"] == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda project: project.table("segment"), 'Did you mean "segments"'),
        (lambda project: project.table("_entries"), 'no table "_entries"'),
        (lambda project: project.table("events", day="2025-04-01"), "from 2025-03-01 to 2025-03-16"),
        (lambda project: project.nightly("16.3.2025"), "YYYY-MM-DD"),
        (lambda project: project.review("visitors"), 'Did you mean "visitor"'),
        (lambda project: project.study("comparison"), 'no study "comparison"'),
    ],
)
def test_a_wrong_argument_names_the_fix(trained_copy, call, message):
    with pytest.raises(UserError, match=message):
        call(Project(trained_copy / "site.toml"))


def test_the_code_on_the_api_page_runs(trained_copy, monkeypatch):
    monkeypatch.chdir(trained_copy)
    blocks, names = re.findall(r"```python\n(.*?)```", (DOCS / "api.md").read_text(), re.DOTALL), {}

    for block in blocks:
        exec(block, names)

    assert names["members"].count() >= names["night"].sizes["likely_buyers"].people > 0
    scores = names["scores"].set_index("visitor_id").probability
    assert scores["ann"] > scores["bob"] > 0


@pytest.mark.slow
def test_dataframes_stand_in_for_the_logs_the_orders_and_the_customers(shop, spark):
    del shop.settings["logs"]["path"]
    shop.set(customers={"path": "absent.csv", "attributes": ["tier"]})
    logs = spark.createDataFrame(
        [("ann", "2025-03-01T10:00:00Z", "view", "/", "u1"), ("bob", "2025-03-01T11:00:00Z", "view", "/", None)],
        "visitor string, time string, event string, page string, user string",
    )
    orders = spark.createDataFrame([("u1", "2025-03-01T12:00:00Z", "A", 9.5)], ["user_id", "time", "order_id", "value"])
    customers = spark.createDataFrame([("u1", "gold")], ["user_id", "tier"])

    Project(shop.config, logs=logs, orders=orders, customers=customers).nightly("2025-03-01", accept=True)

    assert shop.table("visitor_scores", "visitor_id") == [("ann",), ("bob",)]
    assert shop.table("purchases", "user_id", "value") == [("u1", 9.5)]
    assert shop.table("_attributes", "user_id", "value") == [("u1", "gold")]
    assert Project(shop.config, logs=logs, orders=orders, customers=customers).sessionize().days == []
    with pytest.raises(UserError, match="must be a Spark DataFrame"):
        Project(shop.config, logs=logs.toPandas())
