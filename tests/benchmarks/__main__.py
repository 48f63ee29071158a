"""Times each stage beside a peer, on the same data in the same run. docs/benchmarks.md has the method.

uv run python -m tests.benchmarks --json FILE
"""

import json
import os
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from intentcast.cli.console import say, show_table
from tests.benchmarks.measuring import in_process

BENCHMARKS = ("reading", "sessions", "growth", "feed", "scoring", "late_night", "skew", "release")

if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--json", type=Path, help="Write the results here.")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--work", type=Path, help="Keep the generated logs and models here, and use them again.")
    options, results = parser.parse_args(), []
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        os.environ.pop(name, None)
    with TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        for name in options.only:
            say(name, "bold")
            # A process for each, so that none finds Spark or TensorFlow warmed up by another.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                results += process.submit(in_process, name, work, options.repeats).result()
            if options.json:
                options.json.write_text(json.dumps([result.as_json() for result in results], indent=2))
    show_table(("Work", "Ours", "Peer", "Unit", "Ratio", "Target", ""), [result.as_row() for result in results])
