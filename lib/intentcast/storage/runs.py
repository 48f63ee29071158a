"""The `runs` table: what each command did, or why it stopped."""

import io
import os
import socket
from datetime import UTC, datetime
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from intentcast.storage.tables import RUNS
from intentcast.storage.transaction import write_atomically
from intentcast.storage.warehouse import Warehouse, day_folder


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
    """Write `record` to the `runs` table, unless it is already there."""
    path = warehouse.root / day_folder(RUNS, record.started_at.date()) / f"{record.run_id}.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        content = io.BytesIO()
        pq.write_table(pa.Table.from_pylist([record.model_dump()], RUNS.columns), content)
        write_atomically(path, content.getvalue())
