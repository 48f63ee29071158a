"""The record of a committed transaction, and how it is carried out.

Delta commits one table at a time, so a change to several is first written down as a journal. Every step of it is
idempotent, and whoever holds the lease next finishes a journal that was interrupted.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from intentcast.errors import UserError
from intentcast.locations import AnyPath, delete_file, delete_folder, flush, for_each, move_file, names_in
from intentcast.storage.delta import DataFile, commit
from intentcast.storage.lease import Lease
from intentcast.storage.tables import declaration_of
from intentcast.storage.warehouse import IDENTITY, Warehouse

STAGING = "_staging"


class TableChange(BaseModel):
    """One Delta commit."""

    sequence: int
    replaced: list[date]
    added: list[DataFile]


class Journal(BaseModel):
    """What a transaction does. Paths are relative to the warehouse, and a staged file is listed under its target."""

    data_files: dict[str, str] = {}
    tables: dict[str, TableChange] = {}
    other_files: dict[str, str] = {}
    deleted: list[str] = []


def finish(warehouse: Warehouse, lease: Lease) -> None:
    """Carry out the last committed transaction, unless it is finished."""
    root = warehouse.root
    if not (lease.journal and (root / lease.journal).exists()):
        return
    journal = Journal.model_validate_json((root / lease.journal).read_bytes())

    def each(step: Callable[[str], None], items: list[str]) -> None:
        # A writer that wakes from a stall must not go on, since its successor has finished this journal and moved on.
        def checked(item: str) -> None:
            lease.check()
            step(item)

        for_each(root, checked, items)

    def place(target: str) -> None:
        _place(root / (journal.data_files.get(target) or journal.other_files[target]), root / target, lease)

    def commit_table(name: str) -> None:
        table, change = declaration_of(name), journal.tables[name]
        assert table is not None
        commit(root / name, table, change.sequence, change.replaced, change.added)

    try:
        # Once anything has changed, an earlier release must refuse the warehouse.
        each(place, [name for name in journal.other_files if name == IDENTITY])
        each(place, list(journal.data_files))
        _flush_folders(root, list(journal.data_files))
        each(commit_table, list(journal.tables))
    finally:
        warehouse.forget_snapshots(journal.tables)
    each(lambda name: delete_file(root / name), journal.deleted)
    each(place, [name for name in journal.other_files if name != IDENTITY])
    _flush_folders(root, list(journal.other_files))
    remove_empty_folders(root, journal.deleted)
    delete_file(root / lease.journal)


def recover(warehouse: Warehouse, lease: Lease) -> None:
    """Finish an earlier writer's committed transaction, and delete whatever else it had staged."""
    finish(warehouse, lease)
    if left_over := names_in(warehouse.root / STAGING):
        # The renewal proves that the listing was made under this lease, so it has nothing of a later writer's.
        lease.renew()
        for name in left_over:
            delete_folder(warehouse.root / STAGING / name)
        remove_empty_folders(warehouse.root, [f"{STAGING}/{left_over[0]}"])


def remove_empty_folders(root: AnyPath, deleted: list[str]) -> None:
    """Remove the local folders that the deletion of these files has left empty."""
    if isinstance(root, Path):
        for folder in sorted({up for name in deleted for up in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):
                (root / folder).rmdir()


def _place(staged: AnyPath, target: AnyPath, lease: Lease) -> None:
    try:
        move_file(staged, target)
    except FileNotFoundError as error:
        if not target.exists():
            # A successor deletes both files, and then the lost lease is the cause to report.
            lease.renew()
            raise UserError(
                f"An interrupted change cannot be finished, because {staged} was deleted.\n"
                "Restore the warehouse from a backup."
            ) from error


def _flush_folders(root: AnyPath, files: list[str]) -> None:
    for folder in {str(up) for name in files for up in Path(name).parents}:
        flush(root / folder)
