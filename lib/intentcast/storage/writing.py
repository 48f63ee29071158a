"""Opens a warehouse for one writer: takes the lease, recovers from a writer that was killed, and records the run."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile

from intentcast.errors import UserError, listing
from intentcast.locations import (
    delete_file,
    delete_folder,
    files_below,
    in_time,
    make_folder,
    names_in,
    uri_of,
    write_file,
)
from intentcast.storage import format_1
from intentcast.storage.failures import check_store, failures_explained
from intentcast.storage.forgotten_record import check_forgotten_are_known
from intentcast.storage.heartbeat import heartbeat
from intentcast.storage.journal import STAGING, recover
from intentcast.storage.lease import LEASE, Lease
from intentcast.storage.manifest import MANIFEST
from intentcast.storage.permissions import close_warehouse, is_open_to_others, restrict_permissions
from intentcast.storage.runs import RUN_LOGS, RUNNING, RunRecord, save_run
from intentcast.storage.tables import EVENTS
from intentcast.storage.transaction import begin_transaction
from intentcast.storage.warehouse import FORMAT_VERSION, IDENTITY, Identity, Warehouse

log = logging.getLogger(__name__)

_SECONDS_TO_CLEAN_UP = 10
_NOT_CONTENTS = (".", LEASE, STAGING, RUN_LOGS, format_1.LOCK, "lost+found")


@contextmanager
def writing(
    warehouse: Warehouse,
    record: RunRecord,
    inputs: Sequence[str] = (),
    abort: Callable[[UserError], None] = lambda error: None,
) -> Iterator[None]:
    """Hold the lease, and record the run however it ends.

    `inputs` are the remote locations that the run reads. `abort` is called if a store stops answering meanwhile.
    """
    root = warehouse.root
    for location in inputs:
        check_store(location)
    with failures_explained(root, *inputs), ExitStack() as stack:
        _check_is_ours(warehouse)
        made_folder = isinstance(root, Path) and not root.exists()
        lease = _acquire(warehouse, record)
        stack.callback(_release, warehouse, lease)
        stack.enter_context(heartbeat(lease, root, inputs, abort))
        _recover(warehouse, lease, stack)
        if is_new := not (root / IDENTITY).exists():
            with begin_transaction(warehouse) as transaction:
                transaction.put(IDENTITY, Identity())
        write_file(root / RUNNING, record.model_dump_json().encode())
        _restrict_permissions(warehouse, record)
        try:
            with failures_explained(root, *inputs):
                check_forgotten_are_known(warehouse)
                yield
        except BaseException as error:
            if isinstance(error, Exception):
                record.state = "stopped" if isinstance(error, UserError) else "failed"
                # A library's error may quote personal data from the rows, so only its type is stored.
                record.message = str(error) if isinstance(error, UserError) else type(error).__name__
            # If the store is at fault, the next writer records this run.
            with suppress(Exception):
                in_time(root, lambda: _end(warehouse, lease, record, is_new, made_folder), _SECONDS_TO_CLEAN_UP)
            raise
        # A command that completed may still have set a message, which should alert its scheduler.
        record.state = "stopped" if record.message else "succeeded"
        _end(warehouse, lease, record, is_new, made_folder)


def _acquire(warehouse: Warehouse, record: RunRecord) -> Lease:
    root = warehouse.root
    lease = Lease(root, f"`{record.command}` ({record.process}, since {record.started_at:%Y-%m-%d %H:%M} UTC)")
    if isinstance(root, Path):
        try:
            make_folder(root)
            restrict_permissions(root)
            TemporaryFile(dir=root).close()
        except OSError as error:
            raise UserError(f"Cannot write to {root}: {error.strerror}.\nCheck path under [warehouse].") from error
    lease.acquire()
    warehouse.lease = lease
    return lease


def _release(warehouse: Warehouse, lease: Lease) -> None:
    warehouse.lease = None
    # A lease that cannot be released expires.
    with suppress(Exception):
        in_time(warehouse.root, lease.release, _SECONDS_TO_CLEAN_UP)


def _recover(warehouse: Warehouse, lease: Lease, stack: ExitStack) -> None:
    root = warehouse.root
    if warehouse.identity.format_version == 1:
        stack.enter_context(format_1.locking_out_release(root))
        format_1.finish_renames(root)
    recover(warehouse, lease)
    # The recovered transaction may have been the upgrade.
    if warehouse.identity.format_version == 1:
        format_1.create_logs(warehouse, lease)
    if (root / RUNNING).exists():
        save_run(warehouse, warehouse.record(RUNNING, RunRecord))


def _end(warehouse: Warehouse, lease: Lease, record: RunRecord, is_new: bool, made_folder: bool) -> None:
    root, record.ended_at = warehouse.root, datetime.now(UTC)
    lease.renew()
    if is_new and record.state == "stopped" and not (warehouse.tables() or (root / MANIFEST).exists()):
        _remove_new_warehouse(warehouse, made_folder)
    else:
        save_run(warehouse, record)
        close_warehouse(root)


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
    if re.search(r"%[0-9A-Fa-f]{2}|\\", uri_of(root)):
        raise UserError(
            f"Delta tables cannot be kept at {root}, because its path has a backslash or a sequence such as %20.\n"
            "Move the warehouse, and set path under [warehouse]."
        )
    if IDENTITY not in (names := names_in(root)):
        others = [name for name in names if not name.startswith(_NOT_CONTENTS)]
        if EVENTS.name in others and MANIFEST in others:
            raise UserError(f"{root / IDENTITY} is missing. Restore it from a backup.")
        if others:
            raise UserError(
                f"{root} is not a warehouse, and already holds: {listing(others, 5)}.\n"
                "Set path under [warehouse] to a new or empty folder."
            )
    elif (version := warehouse.identity.format_version) > FORMAT_VERSION:
        raise UserError(
            f"{root} has format {version}, and this Intentcast reads up to {FORMAT_VERSION}.\nUpgrade Intentcast."
        )


def _remove_new_warehouse(warehouse: Warehouse, made_folder: bool) -> None:
    """Remove everything that a first run created before it stopped with a `UserError`."""
    root = warehouse.root
    for name in (STAGING, RUN_LOGS):
        delete_folder(root / name)
    for name in (RUNNING, IDENTITY):
        delete_file(root / name)
    # With the newest entry first, a kill leaves a log that can be read.
    for name in sorted(files_below(root / LEASE), reverse=True):
        delete_file(root / LEASE / name)
    delete_folder(root / LEASE)
    if made_folder and not names_in(root):
        root.rmdir()
