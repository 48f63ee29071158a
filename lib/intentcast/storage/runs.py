"""The `runs` table: what each command did, or why it stopped."""

import io
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from intentcast.locations import delete_folder, in_time, make_folder, write_file
from intentcast.storage.tables import RUNS
from intentcast.storage.transaction import begin_transaction
from intentcast.storage.warehouse import Warehouse

RUNNING = "_running.json"
"""The record of the run in progress. If that is killed, the next one saves it."""
RUN_LOGS = "_run_logs"


class RunRecord(BaseModel):
    """One row of the `runs` table."""

    run_id: str = Field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid4().hex[:6]}")
    command: str = ""
    process: str = Field(default_factory=lambda: f"process {os.getpid()} on {socket.gethostname()}")
    state: str = "killed"
    """It stays `killed` unless the run ends by setting `succeeded`, `stopped` (exit 2) or `failed`."""
    message: str | None = None
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    ended_at: datetime | None = None
    rows_read: int = 0
    rows_accepted: int = 0
    rows_rejected: dict[str, int] = {}
    model_versions: dict[str, int] = {}
    seconds: dict[str, float] = {}
    warnings: list[str] = []
    settings: str = ""


def save_run(warehouse: Warehouse, record: RunRecord) -> None:
    """Add `record` to the `runs` table, which ends its run."""
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([record.model_dump()], RUNS.columns), content)
    with begin_transaction(warehouse) as transaction:
        transaction.append(RUNS, record.started_at.date(), f"{record.run_id}.parquet", content.getvalue())
        transaction.remove(RUNNING)


@contextmanager
def run_log(warehouse: Warehouse, record: RunRecord) -> Iterator[Path]:
    """Yield a local file for the libraries' output. For a remote warehouse, it is uploaded when the block ends."""
    path = warehouse.root / RUN_LOGS / f"{record.run_id}.log"
    if isinstance(path, Path):
        make_folder(path.parent)
        yield path
        return
    local = Path(mkdtemp(prefix="intentcast-"), path.name)
    try:
        yield local
    finally:
        with suppress(Exception):
            in_time(path, lambda: write_file(path, local.read_bytes()), seconds=10)
    # After a failure the local copy stays, since the error names it.
    delete_folder(local.parent)
