"""A generated year from logs to segments, with each stage's time, memory, shuffle and spill. It takes over an hour.

uv run python -m tests.benchmarks.year FOLDER [--events 100000000] [--days 365]
"""

import json
import shutil
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from multiprocessing import get_context
from pathlib import Path

from intentcast.cli.console import say, show_table
from intentcast.synthetic.shop import Shop
from tests.benchmarks import sites
from tests.benchmarks.measuring import command


def moved(event_logs):
    """Bytes shuffled and spilt, over all tasks."""
    totals = Counter()
    for log in event_logs.glob("*/events_*"):
        with log.open() as lines:
            for line in lines:
                if line.startswith('{"Event":"SparkListenerTaskEnd"') and (
                    task := json.loads(line).get("Task Metrics")
                ):
                    totals["shuffle"] += task["Shuffle Write Metrics"]["Shuffle Bytes Written"]
                    totals["spill"] += task["Disk Bytes Spilled"]
    return totals["shuffle"], totals["spill"]


def stage(folder, *arguments):
    shutil.rmtree(folder / "event_logs", ignore_errors=True)
    (folder / "event_logs").mkdir()
    took, peaks = command(folder, *arguments)
    stored = sum(path.stat().st_size for path in (folder / "warehouse").rglob("*") if path.is_file())
    sizes = (peaks["all"] * 2**20, *moved(folder / "event_logs"), stored)
    row = [arguments[0], f"{took / 60:.1f}", *(f"{size / 2**30:.2f}" for size in sizes)]
    say("  ".join(row))
    return row


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m tests.benchmarks.year", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--days", type=int, default=365)
    options = parser.parse_args()
    work, shop = options.folder.resolve(), Shop(date(2025, 1, 1), options.days, options.events)
    # In a process of its own, so that its JVM is gone before the stages are measured.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        logs = process.submit(sites.generated, work, f"{shop.events} events in {shop.days} days", shop).result()

    logging = {"enabled": True, "compress": False, "dir": str(work / "site/event_logs")}
    properties = {f"spark.eventLog.{key}": value for key, value in logging.items()}
    # Fitting takes a time of its own, which `most_examples` sets and the size of the logs does not.
    training = sites.TRAINING | {"most_examples": 250_000}
    folder = sites.site(work / "site", logs, spark={"properties": properties}, training=training)
    last = shop.first_day + timedelta(days=shop.days - 1)
    rows = [stage(folder, *one) for one in (["sessionize"], ["features"], ["train"], ["nightly", "--day", last])]
    show_table(("Stage", "Minutes", "Peak memory, GB", "Shuffle, GB", "Spill, GB", "Warehouse, GB"), rows)
