"""The schedules in conf/: the DAG in real Airflow, which gets an environment of its own, and the crontab in sh."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from tests.servers import free_port, serving
from tests.tools import installed

CONF = Path(__file__).parents[1] / "conf"
PACKAGES = (
    "apache-airflow==3.4.1",
    "apache-airflow-providers-smtp==3.2.3",
    "apache-airflow-providers-standard==1.23.0",
    "aiosmtpd==1.4.6",
)

DESCRIBE_THE_DAG = """
import json, runpy
import pendulum
from airflow.serialization.serialized_objects import DagSerialization
from airflow.timetables.base import TimeRestriction

dag = runpy.run_path("dags/airflow_dag.py")["nightly"].dag
timetable = DagSerialization.from_dict(DagSerialization.to_dict(dag)).timetable
start = pendulum.datetime(2025, 3, 3)
due = timetable.next_dagrun_info(last_automated_data_interval=None, restriction=TimeRestriction(start, None, True))
night = dag.get_template_env().from_string(dag.get_task("nightly").env["NIGHT"]).render(dag_run=due)
last_try = due.run_after + dag.get_task("nightly").retries * dag.get_task("nightly").retry_delay
pools = {task.task_id: task.pool for task in dag.tasks if task.task_type == "BashOperator"}
print(json.dumps([due.run_after.isoformat(), last_try.isoformat(), night, pools]))
"""


@pytest.fixture(scope="session")
def airflow():
    """The `airflow` command, which is installed once for each list of packages."""
    name = f"airflow-{sha256(repr((PACKAGES, sys.base_prefix)).encode()).hexdigest()[:12]}"
    create = ["uv", "venv", "-q", "--python", sys.executable, "{}"]
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", "{}", *PACKAGES]
    return installed(name, create, install) / "bin/airflow"


@pytest.fixture
def home(tmp_path):
    """The environment of an Airflow that has only this DAG."""
    (tmp_path / "dags").mkdir()
    shutil.copy(CONF / "airflow_dag.py", tmp_path / "dags")
    return os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}


def last_line(command, env):
    done = subprocess.run(command, env=env, cwd=env["AIRFLOW_HOME"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout.strip().rpartition("\n")[2]


@pytest.mark.slow
def test_an_afternoons_run_scores_yesterday_in_one_pool_even_where_cron_means_data_intervals(airflow, home):
    env = home | {"INTENTCAST_ZONE": "America/Los_Angeles", "AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS": "true"}

    first_try, last_try, night, pools = json.loads(
        last_line([airflow.with_name("python"), "-c", DESCRIBE_THE_DAG], env)
    )

    # These are 16:00 and 23:00 on March 2 in Los Angeles.
    assert (first_try, last_try, night) == ("2025-03-03T00:00:00+00:00", "2025-03-03T07:00:00+00:00", "2025-03-01")
    assert pools == dict.fromkeys(["nightly", "export", "monitor", "train"], "intentcast")


@pytest.mark.slow
def test_a_monday_runs_every_step_and_a_step_that_stops_is_mailed(airflow, home, shop, tmp_path):
    port = free_port()
    mail = {"conn_type": "smtp", "host": "127.0.0.1", "port": port, "extra": {"disable_ssl": True, "disable_tls": True}}
    env = home | {
        "AIRFLOW_CONN_SMTP_DEFAULT": json.dumps(mail),
        "INTENTCAST_COMMAND": str(Path(sys.executable).with_name("intentcast")),
        "INTENTCAST_SITE": str(shop.config),
        "INTENTCAST_RETRIES": "0",
    }
    shop.deliver("03-02", ann=["10:00", "10:05,purchase"], bob=["11:00"])
    last_line([airflow, "db", "migrate"], env)
    (as_documented,) = re.findall("^airflow (pools set .*)", (CONF / "airflow_dag.py").read_text(), re.MULTILINE)
    last_line([airflow, *shlex.split(as_documented)], env)
    (pool,) = json.loads(last_line([airflow, "pools", "get", "intentcast", "--output", "json"], env))
    assert int(pool["slots"]) == 1

    server = [airflow.with_name("python"), "-u", "-m", "aiosmtpd", "-n", "-d", "-l", f"127.0.0.1:{port}"]
    with serving(server, tmp_path / "mail.log", "listening", env):
        done = subprocess.run(
            [airflow, "dags", "test", "intentcast", "2025-03-03T16:00:00"], env=env, capture_output=True, text=True
        )

    # One day is too little to train on.
    states = {"nightly": "succeeded", "export": "succeeded", "monitor": "succeeded", "train": "stopped"}
    assert dict(shop.table("runs", "command", "state")) == states, done.stdout[-5000:] + done.stderr[-5000:]
    assert (shop.warehouse / "exports/2025-03-02/csv/recent_buyers.csv").exists()
    subjects = [line for line in (tmp_path / "mail.log").read_text().splitlines() if line.startswith("Subject:")]
    assert subjects == ["Subject: Intentcast: train needs you"]


@pytest.mark.parametrize(
    ("hours_late", "commands", "mailed"),
    [
        (0, ["nightly", "export", "monitor"], ""),
        (6, [*["nightly"] * 7, "export", "monitor"], ""),
        (7, ["nightly"] * 7, "No logs yet.\n"),
    ],
)
def test_cron_waits_for_late_logs_and_mails_only_when_it_gives_up(hours_late, commands, mailed, tmp_path):
    (line,) = re.findall(r"^0 16 \* \* \* +(.*)", (CONF / "crontab").read_text(), re.MULTILINE)
    stand_ins = f"""
        sleep() {{ hours=$((hours + $1 / 3600)); }}
        late() {{ echo $1 >> called; [ $1 != nightly ] || [ $hours -ge {hours_late} ] || ! echo No logs yet. >&2; }}
    """
    env = {"FOLDER": str(tmp_path), "COMMAND": "late", "hours": "0"}

    done = subprocess.run(["/bin/sh", "-c", stand_ins + line], env=env, capture_output=True, text=True)

    assert (tmp_path / "called").read_text().split() == commands
    assert done.stdout + done.stderr == mailed
