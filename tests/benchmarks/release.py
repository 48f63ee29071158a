"""`features`, a night and `demo` as whole processes, beside the first release, which is taken from the history."""

import compileall
import os
import shutil
import subprocess
import sys
from datetime import date
from functools import partial
from pathlib import Path

import tomli_w

from intentcast.cli.console import say
from tests.benchmarks import sites
from tests.benchmarks.measuring import Result, command, medians, seconds

ROOT, RELEASE = Path(__file__).parents[2], "286a47b"
IDLE = """
import lightgbm, onnxruntime
from pyspark.sql import SparkSession
SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
"""


def released_code(work):
    subprocess.run(["git", "archive", "-o", work / "release.tar", RELEASE, "lib"], cwd=ROOT, check=True)
    shutil.unpack_archive(work / "release.tar", work / "release")
    return work / "release/lib"


def prepared(folder, logs, code):
    """A site that has had the night of 18 January, with scores whose week is over and a lift to count."""
    if not (folder / "warehouse/reports/2021-01-18.html").exists():
        folder.mkdir(exist_ok=True)
        settings = {"logs": {"path": "logs", "format": "ga4"}, "warehouse": {"path": "warehouse"}}
        settings |= {"training": {"most_examples": 50_000}, "monitor": {"since": date(2021, 1, 5)}}
        (folder / "site.toml").write_text(tomli_w.dumps(settings))
        sites.deliver(logs, folder, date(2021, 1, 18))
        command(folder, "run", "--until", "2021-01-05", code=code)
        command(folder, "nightly", "--day", "2021-01-18", code=code)
    return folder


def timed_features(ready, code):
    folder = ready.with_name("without examples")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ready, folder, symlinks=True, ignore=shutil.ignore_patterns("*_examples"))
    return command(folder, "features", code=code)[0]


def timed_demo(work, code):
    shutil.rmtree(work / "demo", ignore_errors=True)
    return command(work, "demo", code=code)[0]


def measure(work, repeats):
    codes = {"ours": ROOT / "lib", "release": released_code(work)}
    for code in codes.values():
        compileall.compile_dir(code, quiet=1)

    def beside(title, target, timed, **others):
        took = medians(repeats, **{name: partial(timed, name, code) for name, code in codes.items()}, **others)
        return Result(f"{title}, beside 0.1.0", took["ours"], took["release"], "s", target, True), took

    results = []
    if (logs := Path(os.environ.get("INTENTCAST_REAL_LOGS", ROOT.parent / "shared/data"), "ga4").resolve()).is_dir():
        ready = {name: prepared(work / f"ga4 {name}", logs, code) for name, code in codes.items()}
        features, _ = beside("features on GA4", 3, lambda name, code: timed_features(ready[name], code))
        night, took = beside(
            "A night on GA4",
            2,
            lambda name, code: sites.timed_night(ready[name], logs, date(2021, 1, 19), code),
            idle=lambda: seconds(lambda: subprocess.run([sys.executable, "-c", IDLE], check=True)),
        )
        results = [features, night, Result("The same, beside starting up", took["ours"], took["idle"], "s", 3, False)]
    else:
        say("  GA4 is left out, since INTENTCAST_REAL_LOGS does not name the public logs.")
    return [*results, beside("demo", 2, lambda name, code: timed_demo(work, code))[0]]
