"""Lets a command compute on a warehouse without its lease, and leave nothing behind in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from uuid import uuid4

from pyspark.sql import SparkSession

from intentcast.cluster import runs_in_this_process
from intentcast.errors import UserError
from intentcast.locations import delete_folder, write_file
from intentcast.storage.journal import STAGING
from intentcast.storage.transaction import Transaction, discard_staging
from intentcast.storage.warehouse import Warehouse

_INTERRUPTED = "Another command changed the warehouse while this one was reading it.\nRun this one again."


@contextmanager
def discarded_transaction(warehouse: Warehouse, spark: SparkSession) -> Iterator[Transaction]:
    """Yield a transaction that is never committed, for its checkpoints.

    On one machine its files are in a private temporary folder. A cluster's executors share only the warehouse, so
    there they are staged as a writer's are, and the next writer deletes whatever a kill leaves.
    """
    root = warehouse.root
    if isinstance(root, Path) and runs_in_this_process(spark):
        with TemporaryDirectory(prefix="intentcast-") as folder:
            # Joined to the warehouse's path, an absolute path stays as it is.
            yield Transaction(warehouse, folder)
        return
    staging = f"{STAGING}/{uuid4().hex[:12]}"
    write_file(marker := root / staging / "reading", b"")
    try:
        yield Transaction(warehouse, staging)
    except Exception as error:
        if not marker.exists():
            raise UserError(_INTERRUPTED) from error
        raise
    finally:
        discard_staging(root, staging)


@contextmanager
def changes_explained(warehouse: Warehouse) -> Iterator[None]:
    """Keep to each table's present version. If the block fails after a writer has replaced one, say so."""
    seen = {table: warehouse.snapshot(table).version for table in warehouse.tables()}
    try:
        yield
    except Exception as error:
        warehouse.forget_snapshots(table.name for table in seen)
        if any(warehouse.snapshot(table).version != version for table, version in seen.items()):
            raise UserError(_INTERRUPTED) from error
        raise


@contextmanager
def temporary_log() -> Iterator[Path]:
    """Yield a private file for the libraries' output. It stays only after a crash, whose traceback names it."""
    folder = Path(mkdtemp(prefix="intentcast-"))
    try:
        yield folder / "libraries.log"
    except (UserError, KeyboardInterrupt):
        delete_folder(folder)
        raise
    delete_folder(folder)
