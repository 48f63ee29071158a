"""One CSV of 1 GB, read by this code and by the first release, each in a process of its own with a new Spark.

Each first reads 40 MB that are not timed, so that the start of Spark and of its Python workers does not count.
"""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from intentcast.cli.console import say
from tests.benchmarks.measuring import Result, medians
from tests.benchmarks.release import ROOT, released_code

SIZE, BATCH = 10**9, 100_000
COLUMNS = {name: name for name in ("visitor", "time", "event", "page", "item", "user", "value")}

# It runs under either code. A checksum of every column stands in for the work that follows, and shows that both agree.
READ = """
import json, sys, time
from importlib import import_module
import psutil
from pyspark.sql import functions as F
from intentcast.cluster import start_spark
from intentcast.config.site import SparkSettings
from intentcast.config.sources import Logs

package, stage, path, columns = *sys.argv[1:4], json.loads(sys.argv[4])
files, tables, table = (import_module(f"{package}.{name}") for name in ("files", "reading.tables", "formats.table"))
spark = start_spark(SparkSettings())

def read(path):
    if stage == "fields":
        rows = tables.read_table(spark, files.list_files(path), columns).select("line", "problem", *columns)
    else:
        rows = table.read(spark, files.list_files(path), Logs(path=path, format="table", columns=columns))
        rows = rows.select("line", "problem", "visitor_id", "time", "event", "page", "item", "user_id", "value")
    return rows.agg(F.count("*"), F.bit_xor(F.xxhash64(*rows.columns))).collect()[0]

read(path.replace("clicks.csv", "warm-up.csv"))
began = time.perf_counter()
psutil.cpu_percent()
digest = read(path)
print(json.dumps([time.perf_counter() - began, psutil.cpu_percent(), list(digest)]))
"""


def write_clicks(path, size):
    """A shop's clicks of ten days, at about 130 bytes a row, with one column that is not read."""
    random, start, seconds = np.random.default_rng(1), 1_740_787_200, 10 * 86_400

    def numbered(prefix, count):
        return pc.binary_join_element_wise(prefix, pa.array(random.integers(count, size=BATCH)).cast(pa.string()), "")

    with path.open("wb") as file:
        while file.tell() < size:
            events = random.choice(["page_view", "add_to_cart", "purchase"], BATCH, p=[0.95, 0.04, 0.01])
            times = start + seconds * file.tell() // size + np.sort(random.integers(seconds // 80, size=BATCH))
            columns = {
                "visitor": numbered("GA1.2.1740787200.", 500_000),
                "time": pc.strftime(pa.array(times, pa.timestamp("s")), "%Y-%m-%dT%H:%M:%SZ"),
                "event": events,
                "page": numbered("https://shop.example/products/", 5_000),
                "item": numbered("SKU-", 5_000),
                "user": pc.if_else(random.random(BATCH) < 0.1, numbered("u", 10**7), None),
                "value": pa.array(random.integers(100, 20_000, BATCH) / 100, mask=events != "purchase"),
                "referrer": numbered("https://www.example.org/", 100),
            }
            options = {"include_header": not file.tell(), "quoting_style": "none"}
            arrow_csv.write_csv(pa.table(columns), file, arrow_csv.WriteOptions(**options))


def timed(path, stage, digests, code, package):
    arguments = [sys.executable, "-c", READ, package, stage, str(path), json.dumps(COLUMNS)]
    done = subprocess.run(arguments, env=os.environ | {"PYTHONPATH": str(code)}, stdout=subprocess.PIPE, check=True)
    seconds, busy, digest = json.loads(done.stdout.splitlines()[-1])
    say(f"  {package}, {stage}: {digest[0]:,} rows, with the cores {busy:.0f}% busy")
    digests.add(tuple(digest))
    return seconds


def measure(work, repeats):
    if not (path := work / "clicks.csv").exists():
        write_clicks(path, SIZE)
    write_clicks(work / "warm-up.csv", SIZE // 25)
    codes = {"ours": (ROOT / "lib", "intentcast.sources"), "release": (released_code(work), "intentcast.logs")}
    results = []
    for stage, title in {"fields": "A CSV's fields", "events": "The same, with times and amounts parsed"}.items():
        digests = set()
        took = medians(repeats, **{name: partial(timed, path, stage, digests, *code) for name, code in codes.items()})
        assert len(digests) == 1
        results.append(Result(f"{title}, beside 0.1.0", took["ours"], took["release"], "s", 3, True))
    return results
