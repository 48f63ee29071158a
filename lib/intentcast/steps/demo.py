"""`demo`: a synthetic shop, taken through `run`."""

from __future__ import annotations

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.progress import Progress
from intentcast.results import DemoResult
from intentcast.steps.context import running
from intentcast.synthetic.files import write_shop
from intentcast.synthetic.shop import Shop

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SITE = """\
# A synthetic shop, made by `intentcast demo`.
[logs]
path = "logs/"
format = "ga4"

[warehouse]
path = "warehouse/"

[customers]
path = "customers.csv"
attributes = ["age", "region"]

[export]
ga4_stream_id = "1234567890"

# Keeps the demo out of any MLflow server that the environment names.
[tracking]
uri = "local"

# These only make a shop this small run sooner. Leave them out for real logs.
[training]
epochs = 6
others_per_buyer = 8
learning_rate = 0.005

[spark.properties]
"spark.sql.shuffle.partitions" = "4"
"spark.driver.extraJavaOptions" = "-XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m"
"""


def demo(
    folder: Path, days: int, events: int, progress: Progress | None = None, spark: SparkSession | None = None
) -> DemoResult:
    """Generate about `events` events over `days` days in `folder`, unless it has them already, and run on them."""
    config = folder / "site.toml"
    is_demo = config.is_file() and config.read_bytes().splitlines()[:1] == _SITE.encode().splitlines()[:1]
    if not is_demo and (folder.is_file() or any(folder.glob("*"))):
        raise UserError(f"{folder} holds something other than a demo. Give a new or empty folder with --dir.")
    if not is_demo:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            config.write_text(_SITE)
        except OSError as error:
            raise UserError(f"Cannot write to {folder}: {error.strerror}. Give another --dir.") from error

    # The environment may point at a real warehouse, which the demo must not touch.
    with running(load_site(config, environment=False), "demo", progress, spark) as run:
        if not run.manifest().days:
            with run.stage(f"Generating {days} days of a synthetic shop's logs in {folder}"):
                shutil.rmtree(folder / "logs", ignore_errors=True)
                first_day = datetime.now(UTC).date() - timedelta(days=days)
                write_shop(run.spark, Shop(first_day, days, events), folder.resolve())
        # Imported only now, so that what TensorFlow prints as it loads goes to the log file.
        from intentcast.steps.first_run import first_run

        return run.deliver(DemoResult(config, first_run(run, force=True)))
