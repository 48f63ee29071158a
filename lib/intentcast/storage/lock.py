"""Allows one writer at a time in a warehouse, and recovers from a writer that was killed."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from intentcast.errors import UserError, listing
from intentcast.storage.forgotten_record import check_forgotten_are_known
from intentcast.storage.manifest import MANIFEST
from intentcast.storage.permissions import close_warehouse, is_open_to_others, restrict_permissions
from intentcast.storage.runs import RunRecord, save_run
from intentcast.storage.tables import EVENTS
from intentcast.storage.transaction import STAGING, recover, write_atomically
from intentcast.storage.warehouse import FORMAT_VERSION, IDENTITY, Identity, Warehouse

log = logging.getLogger(__name__)

RUN_LOGS = "_run_logs"
_LOCK = "_lock"
_RUNNING = "_running.json"


@contextmanager
def writing(warehouse: Warehouse, record: RunRecord) -> Iterator[None]:
    """Hold the lock, and record the run however it ends.

    The operating system drops the lock with its process, so a dead run never blocks the next.
    """
    root = warehouse.root
    _check_is_ours(warehouse)
    made_folder = not root.exists()
    lock = FileLock(root / _LOCK, timeout=0)
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        other = warehouse.record(_RUNNING, RunRecord)
        who = f"`{other.command}` ({other.process}, since {other.started_at:%Y-%m-%d %H:%M} UTC)"
        raise UserError(
            f"{root} is in use by {who if other.command else 'another run'}.\nWait for it to end, or stop it."
        ) from error
    except OSError as error:
        raise UserError(f"Cannot write to {root}: {error.strerror}.\nCheck path under [warehouse].") from error

    try:
        restrict_permissions(root)
        is_new = not (root / IDENTITY).exists()
        if is_new:
            write_atomically(root / IDENTITY, Identity().model_dump_json().encode())
        recover(warehouse)
        if (root / _RUNNING).exists():
            save_run(warehouse, warehouse.record(_RUNNING, RunRecord))
        write_atomically(root / _RUNNING, record.model_dump_json().encode())
        (root / RUN_LOGS).mkdir(exist_ok=True)
        _restrict_permissions(warehouse, record)
        try:
            check_forgotten_are_known(warehouse)
            yield
            # A command that completed may still have set a message, which should alert its scheduler.
            record.state = "stopped" if record.message else "succeeded"
        except Exception as error:
            record.state = "stopped" if isinstance(error, UserError) else "failed"
            # A library's error may quote personal data from the rows, so only its type is stored.
            record.message = str(error) if isinstance(error, UserError) else type(error).__name__
            raise
        finally:
            record.ended_at = datetime.now(UTC)
            if is_new and record.state == "stopped" and not (root / MANIFEST).exists():
                _remove_new_warehouse(warehouse, made_folder)
            else:
                save_run(warehouse, record)
                (root / _RUNNING).unlink()
                close_warehouse(root)
    finally:
        lock.release()


def _restrict_permissions(warehouse: Warehouse, record: RunRecord) -> None:
    root = warehouse.root
    close_warehouse(root)
    if is_open_to_others(root) and is_open_to_others(root / IDENTITY):
        record.warnings.append(
            f"Every account on this machine can read {root}, which holds personal data. "
            "Have its owner run `chmod -R o-rwx` on it, or mount it with such permissions."
        )
        log.warning("%s", record.warnings[-1])


def _check_is_ours(warehouse: Warehouse) -> None:
    root = warehouse.root
    if not (root / IDENTITY).exists():
        others = [p.name for p in root.glob("*") if not p.name.startswith((".", _LOCK, "lost+found"))]
        if EVENTS.name in others and MANIFEST in others:
            raise UserError(f"{root / IDENTITY} is missing. Restore it from a backup.")
        if others:
            raise UserError(
                f"{root} is not a warehouse, and already holds: {listing(sorted(others), 5)}.\n"
                "Set path under [warehouse] to a new or empty folder."
            )
    elif (version := warehouse.identity.format_version) > FORMAT_VERSION:
        raise UserError(
            f"{root} has format {version}, and this Intentcast reads up to {FORMAT_VERSION}.\nUpgrade Intentcast."
        )


def _remove_new_warehouse(warehouse: Warehouse, made_folder: bool) -> None:
    """Remove everything that a first run created before it stopped with a `UserError`."""
    for name in (STAGING, RUN_LOGS):
        shutil.rmtree(warehouse.root / name, ignore_errors=True)
    for name in (_RUNNING, IDENTITY, _LOCK):
        (warehouse.root / name).unlink(missing_ok=True)
    if made_folder and not any(warehouse.root.iterdir()):
        warehouse.root.rmdir()
