"""Detects that the record of forgotten people is missing, before their rows can be ingested again."""

from intentcast.errors import UserError
from intentcast.locations import delete_file, write_file
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.warehouse import Warehouse

FORGOTTEN = "forgotten"
"""The rejection reason of a forgotten person's rows."""
RECORD = "_forgotten.json"
EXPECTED = "_has_forgotten"
"""A marker file which shows that the record should exist."""
_DELETED = "_forgotten.deleted"
"""A marker file that the user creates to confirm that they deleted the record on purpose."""


def check_forgotten_are_known(warehouse: Warehouse) -> None:
    """Raise if people were forgotten and their record has gone missing. Otherwise update the marker files."""
    root = warehouse.root
    if (root / RECORD).exists():
        if not (root / EXPECTED).exists():
            write_file(root / EXPECTED, b"")
        delete_file(root / _DELETED)
    elif not (root / _DELETED).exists() and ((root / EXPECTED).exists() or _has_forgotten_rows(warehouse)):
        raise UserError(
            f"{root / RECORD} is missing, so the people who were forgotten would come back from the raw logs.\n"
            "Restore it from a backup. Or, if you erased them from the raw logs and deleted it on purpose, "
            f"create the empty file {root / _DELETED}."
        )


def _has_forgotten_rows(warehouse: Warehouse) -> bool:
    return any(FORGOTTEN in day.rejected for day in warehouse.record(MANIFEST, Manifest).days.values())
