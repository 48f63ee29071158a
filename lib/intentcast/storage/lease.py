"""Admits one writer at a time to a warehouse, on any store.

The lease is the log of a Delta table without files, because a Delta commit is a conditional put on every store. Taking
the lease, renewing it and committing a transaction each append the next entry. So a writer whose lease has been taken
finds the next entry taken too, and cannot commit.
"""

import fcntl
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import gettempdir
from threading import Lock
from uuid import uuid4

import pyarrow as pa
from deltalake import DeltaTable, Schema
from deltalake.exceptions import DeltaError
from deltalake.transaction import CommitProperties, create_table_with_add_actions
from pydantic import BaseModel, Field

from intentcast.errors import UserError
from intentcast.locations import AnyPath, delta_options, make_folder, uri_of
from intentcast.storage.delta import CHECKPOINTS, flush_commit, open_log
from intentcast.storage.failures import failures_explained

log = logging.getLogger(__name__)

LEASE = "_lease"
EXPIRY_SECONDS = 60
"""How long a lease lasts without being renewed."""

_SCHEMA = pa.schema({"unused": pa.bool_()})
_CONFIGURATION = CHECKPOINTS | {"delta.logRetentionDuration": "interval 1 hours"}


class LeaseLost(UserError):
    """Another run has taken the warehouse."""


class Holder(BaseModel):
    """One entry of the lease's log."""

    id: str = Field(default_factory=lambda: uuid4().hex, pattern="^[0-9a-f]+$")
    description: str
    renewed_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    is_released: bool = False
    journal: str | None = None
    """The path of the last committed transaction's journal, which exists until that transaction is finished."""

    @property
    def sign_of_life(self) -> Path:
        """A file on the holder's own machine, which the operating system keeps locked until its process ends."""
        return Path(gettempdir(), f"intentcast-{self.id}.lock")


def read_holder(root: AnyPath) -> tuple[DeltaTable | None, Holder | None]:
    """Return the lease's log and its latest entry, if the warehouse has ever been written to."""
    try:
        with failures_explained(root):
            table = open_log(root / LEASE)
            # A power cut can leave the last entry empty. Nothing was done on the strength of it.
            entries = [entry["holder"] for entry in table.history(2) if "holder" in entry] if table else []
    except DeltaError as error:
        raise UserError(
            f"{root / LEASE} is damaged.\nRestore the warehouse from a backup, or delete that folder."
        ) from error
    return table, Holder.model_validate(entries[0]) if entries else None


def is_running_here(holder: Holder) -> bool | None:
    """Return whether the holder's process is alive, or None if it ran on another machine."""
    try:
        with holder.sign_of_life.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


class Lease:
    """One run's right to write to a warehouse. Threads may share it."""

    def __init__(self, root: AnyPath, description: str) -> None:
        self._root, self._own = root, Holder(description=description)
        self._lock = Lock()

    @property
    def journal(self) -> str | None:
        """The path of the last committed transaction's journal, which may be an earlier holder's."""
        return self._own.journal

    def acquire(self) -> None:
        """Take the lease. Raise if its holder is alive, and wait for its expiry if that cannot be told."""
        self._sign_of_life = self._own.sign_of_life.open("xb")
        fcntl.flock(self._sign_of_life, fcntl.LOCK_EX)
        try:
            while True:
                table, last = self._wait_until_free()
                with suppress(LeaseLost):
                    return self._append(table, journal=last and last.journal)
        except BaseException:
            self._end_sign_of_life()
            raise

    def renew(self, journal: str | None = None) -> None:
        """Extend the lease and, with `journal`, commit that transaction. Raise `LeaseLost` if another run has it."""
        self._update(**({"journal": journal} if journal else {}))

    def check(self) -> None:
        """Raise `LeaseLost` if the lease has been taken. The store is asked only if it could expire soon."""
        if (datetime.now(UTC) - self._own.renewed_at).total_seconds() > EXPIRY_SECONDS / 2:
            self.renew()

    def release(self) -> None:
        """Give the lease up. If the store cannot be told, the lease expires."""
        try:
            with suppress(LeaseLost):
                self._update(is_released=True)
        finally:
            self._end_sign_of_life()

    def _wait_until_free(self) -> tuple[DeltaTable | None, Holder | None]:
        # Another machine's clock may differ from this one's, so its lease is timed from when it was first seen here.
        first_seen, began = None, time.monotonic()
        while True:
            table, holder = read_holder(self._root)
            if holder is None or holder.is_released or (is_alive := is_running_here(holder)) is False:
                return table, holder
            silent = (datetime.now(UTC) - holder.renewed_at).total_seconds() if is_alive else time.monotonic() - began
            is_renewed = first_seen not in (None, holder)
            if silent >= EXPIRY_SECONDS and not is_renewed:
                return table, holder
            if is_alive or is_renewed:
                raise UserError(f"{self._root} is in use by {holder.description}.\nWait for it to end, or stop it.")
            if first_seen is None:
                first_seen = holder
                log.info("Waiting up to %s seconds to see whether %s is alive.", EXPIRY_SECONDS, holder.description)
            time.sleep(1)

    def _update(self, **changes: object) -> None:
        with self._lock:
            table, holder = read_holder(self._root)
            if holder is None or holder.id != self._own.id or holder.is_released:
                raise self._lost()
            # A commit whose answer never arrived may have been made, so the stored entry is the one to build on.
            self._own = holder
            self._append(table, **changes)

    def _append(self, table: DeltaTable | None, **changes: object) -> None:
        entry = self._own.model_copy(update={"renewed_at": datetime.now(UTC), **changes})
        folder, schema, version = self._root / LEASE, Schema.from_arrow(_SCHEMA), table.version() + 1 if table else 0
        properties = CommitProperties({"holder": entry.model_dump(mode="json")}, max_commit_retries=0)
        try:
            if table:
                table.create_write_transaction([], "append", schema, commit_properties=properties)
            else:
                make_folder(folder)
                create_table_with_add_actions(
                    uri_of(folder),
                    schema,
                    [],
                    configuration=_CONFIGURATION,
                    storage_options=delta_options(folder),
                    commit_properties=properties,
                )
        except DeltaError as error:
            latest, holder = read_holder(self._root)
            if latest is None or latest.version() < version:
                raise
            # The entry is this one after all if the client repeated a request that the store had carried out.
            if holder != entry:
                raise self._lost() from error
        flush_commit(folder, version)
        self._own = entry

    def _lost(self) -> LeaseLost:
        return LeaseLost(
            f"Another run has taken over {self._root}, because this one was stalled for {EXPIRY_SECONDS} seconds or "
            "more. Its unfinished work was discarded.\nRun the command again when the other has ended."
        )

    def _end_sign_of_life(self) -> None:
        self._own.sign_of_life.unlink(missing_ok=True)
        self._sign_of_life.close()
