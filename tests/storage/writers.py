"""Small writers that need no Spark, in this process or in one of their own."""

import io
import multiprocessing
import os
import sys
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from intentcast.locations import as_path, files_below
from intentcast.storage.lease import LeaseLost
from intentcast.storage.tables import EVENTS, LOGINS
from tests.rows import day
from tests.shop import changing, read_delta
from tests.storage.killing import signal_at

DAYS = [(EVENTS, day("03-01")), (EVENTS, day("03-02")), (LOGINS, day("03-01"))]


def stage(transaction, visitor, days=DAYS):
    """Replace each of the days by two files of one row, and `note.txt` by the visitor's name."""
    for table, on in days:
        transaction.drop(table, [on])
        for _ in range(2):
            content = io.BytesIO()
            pq.write_table(pa.Table.from_pylist([{"visitor_id": visitor}], table.columns), content)
            transaction.append(table, on, f"{uuid4().hex}.parquet", content.getvalue())
    transaction.file("note.txt").write_text(visitor)


def write(root, visitor):
    with changing(root) as transaction:
        stage(transaction, visitor)


def as_delta(root):
    """The visitors of each day, as a Delta reader sees them."""
    return [[row["visitor_id"] for row in read_delta(root, table.name, f"day = '{on}'")] for table, on in DAYS]


def as_parquet(root):
    """The visitors of each day, as a reader of the folders sees them."""
    folders = [as_path(f"{root}/{table.name}/day={on}") for table, on in DAYS]
    files = [[io.BytesIO((folder / name).read_bytes()) for name in files_below(folder)] for folder in folders]
    return [[name for file in some for name in pq.read_table(file)["visitor_id"].to_pylist()] for some in files]


def start_writer(root, visitor, *when):
    """Start a process that writes, and is signalled as `signal_at` says. It exits 2 if it loses its lease."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "s3fs"])
    process = context.Process(target=_write, args=(dict(os.environ), root, visitor, when))
    process.start()
    return process


def _write(environment, root, visitor, when):
    os.environ.update(environment)
    signal_at(*when)
    try:
        write(root, visitor)
    except LeaseLost:
        sys.exit(2)
