"""One night on the GA4 sample, beside starting Spark, importing the models' libraries and doing nothing."""

import os
import subprocess
import sys
from datetime import date
from functools import partial
from pathlib import Path

import tomli_w

from intentcast.cli.console import say
from tests.benchmarks import sites
from tests.benchmarks.measuring import Result, command, medians, seconds

IDLE = """
import lightgbm, onnxruntime
from pyspark.sql import SparkSession
SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
"""


def measure(work, repeats):
    public = Path(os.environ.get("INTENTCAST_REAL_LOGS", Path(__file__).parents[3] / "shared/data"))
    logs, ready = (public / "ga4").resolve(), work / "ga4"
    if not logs.is_dir():
        say("  Left out, since INTENTCAST_REAL_LOGS does not name the public logs.")
        return []
    if not (ready / "warehouse/reports/2021-01-18.html").exists():
        ready.mkdir(exist_ok=True)
        settings = {"logs": {"path": "logs", "format": "ga4"}, "warehouse": {"path": "warehouse"}}
        (ready / "site.toml").write_text(tomli_w.dumps(settings | {"training": {"most_examples": 50_000}}))
        sites.deliver(logs, ready, date(2021, 1, 18))
        # So that the timed night has scores whose week is over, and a lift to count.
        command(ready, "run", "--until", "2021-01-05")
        command(ready, "nightly", "--day", "2021-01-18")

    took = medians(
        repeats,
        night=partial(sites.timed_night, ready, logs, date(2021, 1, 19)),
        idle=lambda: seconds(lambda: subprocess.run([sys.executable, "-c", IDLE], check=True)),
    )
    return [Result("A night on GA4, beside starting up", took["night"], took["idle"], "s", 3, False)]
