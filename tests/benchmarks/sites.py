"""The generated shops that the benchmarks share. Each is made once in the work folder."""

import shutil
import sys
from datetime import date

import pyarrow.parquet as pq
import tomli_w

from intentcast.cluster import start_spark
from intentcast.config.site import SparkSettings
from intentcast.synthetic.files import write_shop
from intentcast.synthetic.shop import Shop
from tests.benchmarks.measuring import command

USUAL = Shop(date(2024, 11, 1), days=42, events=240_000)
TRAINING = {"epochs": 6, "others_per_buyer": 8, "learning_rate": 0.005}
"""The demo's size and settings."""


def spark():
    return start_spark(SparkSettings())


def generated(work, name, shop):
    if not (work / name / "customers.csv").exists():
        write_shop(spark(), shop, work / name)
    return work / name


def site(folder, source, **tables):
    """An empty site that reads another folder's logs and customers."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    settings = {
        "logs": {"path": str(source / "logs"), "format": "ga4"},
        "warehouse": {"path": "warehouse"},
        "customers": {"path": str(source / "customers.csv"), "attributes": ["age", "region"]},
        "training": TRAINING,
        "fitting": {"command": [sys.executable, "-m", "intentcast", "fit"]},
    }
    (folder / "site.toml").write_text(tomli_w.dumps(settings | tables))
    return folder


def trained(work):
    """The usual shop after `run`. The benchmark of growth leaves one behind."""
    if not (work / "usual/warehouse/reports").exists():
        command(site(work / "usual", generated(work, "usual logs", USUAL)), "run")
    return work / "usual"


def deliver(logs, folder, until):
    """Link a folder's daily files up to a day, as if the later ones had not come yet."""
    (folder / "logs").mkdir(exist_ok=True)
    for path in logs.glob("events_*"):
        if path.name[7:15] <= f"{until:%Y%m%d}" and not (folder / "logs" / path.name).exists():
            (folder / "logs" / path.name).symlink_to(path)


def timed_night(ready, logs, day, code=None):
    """On a copy of a site that has had the night before, with the day's file newly come."""
    folder = ready.with_name("tonight")
    shutil.rmtree(folder, ignore_errors=True)
    deliver(logs, shutil.copytree(ready, folder, symlinks=True), day)
    took, _ = command(folder, "nightly", "--day", day, code=code)
    assert (folder / f"warehouse/reports/{day}.html").exists()
    assert set(pq.read_table(folder / f"warehouse/visitor_scores/day={day}")["model"].to_pylist()) == {"blend"}
    return took
