"""Notices that the record of forgotten people is lost, before their rows can be read in again."""

from intentcast.errors import UserError
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.warehouse import Warehouse

FORGOTTEN = "forgotten"
"""The reason for which their rows are rejected."""
RECORD = "_forgotten.json"
EXPECTED = "_has_forgotten"
"""An empty file that says that there should be a record."""
_DELETED = "_forgotten.deleted"
"""An empty file by which the user says that they deleted the record on purpose."""


def check_forgotten_are_known(warehouse: Warehouse) -> None:
    root = warehouse.root
    if (root / RECORD).exists():
        if not (root / EXPECTED).exists():
            (root / EXPECTED).touch()
        (root / _DELETED).unlink(missing_ok=True)
    elif not (root / _DELETED).exists() and ((root / EXPECTED).exists() or _has_forgotten_rows(warehouse)):
        raise UserError(
            f"{root / RECORD} is missing, so the people who were forgotten would come back from the raw logs.\n"
            "Restore it from a backup. Or, if you erased them from the raw logs and deleted it on purpose, "
            f"create the empty file {root / _DELETED}."
        )


def _has_forgotten_rows(warehouse: Warehouse) -> bool:
    return any(FORGOTTEN in day.rejected for day in warehouse.record(MANIFEST, Manifest).days.values())
