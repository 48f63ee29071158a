"""Gives the tables of format 1, which are plain Parquet folders, their Delta logs. No data file is rewritten."""

import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from intentcast.errors import UserError
from intentcast.locations import AnyPath, delete_file, delete_folder, move_file
from intentcast.storage.delta import DELTA_LOG, ensure_log
from intentcast.storage.journal import STAGING
from intentcast.storage.lease import Lease
from intentcast.storage.warehouse import Warehouse

LOCK = "_lock"


def locking_out_release(root: AnyPath) -> AbstractContextManager[object]:
    """Take the lock file of release 0.1.0, which knows nothing of the lease."""
    try:
        return FileLock(root / LOCK, timeout=0).acquire() if isinstance(root, Path) else nullcontext()
    except Timeout as error:
        raise UserError(
            f"{root} is in use by release 0.1.0, or by an upgrade.\nWait for it to end, or stop it."
        ) from error


def finish_renames(root: AnyPath) -> None:
    """Finish the transaction that release 0.1.0 had committed if it was killed in the middle of its renames."""
    staging = root / STAGING
    if not (staging / "journal.json").exists():
        return
    if not isinstance(root, Path):
        raise UserError(
            f"{root} is a copy of a warehouse whose last command was killed.\n"
            "Run any command on the original folder, and copy it again."
        )
    journal = json.loads((staging / "journal.json").read_bytes())
    for name in journal["dropped"] + journal["replaced"]:
        new, place = staging / "new" / name, root / name
        if name in journal["dropped"] or new.exists():
            delete_folder(place)
        if new.exists():
            move_file(new, place)
    delete_file(staging / "journal.json")


def create_logs(warehouse: Warehouse, lease: Lease) -> None:
    """Create every table's log. One from an interrupted upgrade is replaced, as 0.1.0 may have run since."""
    for table in warehouse.tables():
        lease.check()
        delete_folder(warehouse.root / table.name / DELTA_LOG)
        ensure_log(warehouse.root / table.name, table)
        warehouse.forget_snapshots([table.name])
