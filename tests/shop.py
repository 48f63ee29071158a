"""A site whose logs a test writes, and whose warehouse it reads without Spark."""

import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import date
from itertools import count

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import tomli_w
from deltalake import DeltaTable, QueryBuilder

from intentcast.cli.console import messages_on_screen
from intentcast.cli.progress import TerminalProgress
from intentcast.config.load import load_site
from intentcast.locations import delta_options
from intentcast.progress import Progress
from intentcast.steps.context import running
from intentcast.steps.nightly import ingest_night, nightly
from intentcast.steps.sessionize import sessionize
from intentcast.storage.runs import RunRecord
from intentcast.storage.transaction import begin_transaction
from intentcast.storage.warehouse import Warehouse
from intentcast.storage.writing import writing
from tests.rows import at, day

_clock = count(1_750_000_000)

# The JVM's quickest start, for commands that have little to do.
QUICK_SPARK = {
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=512m "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Xmn400m -XX:MetaspaceSize=400m",
    "spark.log.level": "ERROR",
}

# For a few rows, interpreting a query is quicker than compiling it, and a broadcast only adds a job.
FEW_ROWS = {
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "100",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}
MANY_ROWS = {"spark.sql.codegen.factoryMode": "FALLBACK", "spark.sql.autoBroadcastJoinThreshold": "10m"}


def intentcast(*arguments, **options):
    command = [sys.executable, "-m", "intentcast", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def read_table(warehouse, name, on=None):
    folder = warehouse / name / (f"day={on}" if on else "")
    return ds.dataset(folder, partitioning="hive").to_table().to_pylist() if any(folder.glob("*")) else []


def read_delta(warehouse, name, where="true"):
    """A table's rows as a Delta reader sees them, in a folder or at a URI."""
    table = DeltaTable(f"{warehouse}/{name}", storage_options=delta_options(str(warehouse)))
    rows = QueryBuilder().register("t", table).execute(f"select * from t where {where}")
    return pa.table(rows.read_all()).to_pylist()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def traces(warehouse, *texts):
    """The files in which any of these texts can be found."""

    def readable(path):
        return str(pq.ParquetFile(path).read().to_pylist()).encode() if path.suffix == ".parquet" else path.read_bytes()

    # A registered model carries the product's code with it.
    paths = [path for path in warehouse.rglob("*") if path.is_file() and "code" not in path.parts]
    return [str(p.relative_to(warehouse)) for p in paths if any(text.encode() in readable(p) for text in texts)]


def last_day(demo):
    return date.fromisoformat(max((demo / "warehouse/segments").glob("day=*")).name.removeprefix("day="))


class OnScreen(TerminalProgress):
    """Prints as the command line does, but leaves the output where pytest captures it."""

    abort, library_output = Progress.abort, Progress.library_output


@contextmanager
def changing(folder):
    """A transaction on the warehouse in this folder, which need belong to no site."""
    warehouse = Warehouse(folder)
    with writing(warehouse, RunRecord()), begin_transaction(warehouse) as transaction:
        yield transaction


@contextmanager
def opened(folder, **options):
    with messages_on_screen(), running(load_site(folder / "site.toml"), "test", OnScreen(), **options) as run:
        yield run


class Shop:
    def __init__(self, folder):
        self.folder, self.logs, self.warehouse = folder, folder / "logs", folder / "warehouse"
        self.config = folder / "site.toml"
        self.logs.mkdir(parents=True)
        columns = {name: name for name in ("visitor", "time", "event", "page", "user")}
        self.settings = {
            "logs": {"path": "logs", "format": "table", "columns": columns},
            "warehouse": {"path": "warehouse"},
            "events": {"page_view": ["view"], "cart": ["cart"]},
            "outcome": {"events": ["purchase"]},
            "predictions": {"targets": ["visitor", "session"]},
            "spark": {"memory": "1g", "properties": QUICK_SPARK | FEW_ROWS},
        }
        self.set()

    def set(self, **tables):
        for name, values in tables.items():
            self.settings[name] = self.settings.get(name, {}) | values
        self.config.write_text(tomli_w.dumps(self.settings))

    def deliver(self, on, *lines, name=None, **visitors):
        """Write a file. Each visitor has entries such as `10:00`, `10:00,cart,/page,user` or `03-02 10:00`."""
        rows = ["visitor,time,event,page,user", *lines]
        for visitor, entries in visitors.items():
            for entry in entries:
                time, *rest = entry.split(",")
                fields = [*rest, *["view", "/", ""][len(rest) :]]
                rows.append(",".join([visitor, at(time, on=on).isoformat(), *fields]))
        path = self.logs / (name or f"{on}.csv")
        path.write_text("\n".join(rows) + "\n")
        os.utime(path, (next(_clock),) * 2)

    def run(self, **options):
        return opened(self.folder, **options)

    def sessionize(self, **options):
        with self.run(rebuilding=options.get("rebuild", False)) as run:
            sessionize(run, **options)
        return run.record

    def ingest(self, on, accept=True):
        """The first half of a night."""
        with self.run() as run:
            ingest_night(run, day(on), accept)
        return run.record

    def night(self, on, **options):
        with self.run() as run:
            nightly(run, day(on), **options)
        return run.record

    def table(self, name, *columns, on=None):
        rows = read_table(self.warehouse, name, on and day(on))
        return sorted((tuple(row[column] for column in columns or row) for row in rows), key=repr)

    def sessions(self, on):
        rows = self.table("sessions", "visitor_id", "started_at", "ended_at", "event_count", on=on)
        return [(visitor, f"{start:%H:%M}", f"{end:%H:%M}", events) for visitor, start, end, events in rows]

    def built(self):
        """All that a rebuild must give again."""
        return {
            "events": self.table("events", "day", "visitor_id", "time", "event", "page", "user_id"),
            "rejected": self.table("rejected", "day", "reason", "raw"),
            "logins": self.table("logins"),
            "sessions": self.table("sessions"),
            "purchases": self.table("purchases"),
            "refunds": self.table("refunds"),
        }
