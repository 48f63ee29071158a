import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.shop import QUICK_SPARK

JOBS = Path(__file__).parents[1] / "jobs"


def submit(job, shop, *arguments):
    programs = Path(sys.executable).parent
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "PYSPARK_PYTHON": sys.executable}
    properties = [f"--conf={name}={value}" for name, value in (QUICK_SPARK | {"spark.ui.enabled": "false"}).items()]
    command = [
        programs / "spark-submit",
        "--master",
        "local[2]",
        *properties,
        JOBS / job,
        "-c",
        shop.config,
        *arguments,
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=shop.folder, env=environment | {"SPARK_LOCAL_IP": "127.0.0.1"}
    )
    return done.returncode, done.stdout + done.stderr


@pytest.mark.slow
def test_each_job_runs_under_spark_submit_with_the_commands_arguments_and_exit_codes(shop):
    shop.deliver("03-01", ann=["10:00", "10:05,purchase"], bob=["11:00"])
    shop.deliver("03-02", ann=["10:00"], cat=["11:00"])
    jobs = {
        "sessionize_job.py": ["--until", "2025-03-01"],
        "features_job.py": [],
        "train_job.py": ["--model", "rule"],
        "nightly_job.py": ["--day", "2025-03-02"],
        "export_job.py": [],
        "monitor_job.py": [],
        "forget_job.py": ["--visitor", "bob"],
    }

    for job, arguments in jobs.items():
        code, output = submit(job, shop, *arguments)
        assert code == 0, output
    code, output = submit("explain_job.py", shop)
    assert (code, "Say whom to explain" in output) == (2, True)
    shop.set(logs={"path": "absent"})
    code, output = submit("run_job.py", shop)

    assert (code, "No files at" in output) == (2, True)
    assert shop.table("visitor_scores", "visitor_id", on="03-02") == [("ann",), ("cat",)]
    assert {path.name for path in JOBS.glob("*.py")} == {*jobs, "explain_job.py", "run_job.py"}
