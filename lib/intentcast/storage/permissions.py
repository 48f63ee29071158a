"""Removes other accounts' access to a local warehouse. The permissions of its owner and group are unchanged."""

import stat
from contextlib import suppress
from pathlib import Path

from intentcast.locations import AnyPath

EXPORTS = "exports"


def is_open_to_others(path: AnyPath) -> bool:
    """Return whether accounts other than the owner and the group have any permission on a local `path`."""
    return isinstance(path, Path) and bool(path.stat().st_mode & stat.S_IRWXO)


def restrict_permissions(path: AnyPath) -> None:
    """Apply `chmod o-rwx`. Errors are ignored: only the owner may do it, and some mounts have no permissions."""
    with suppress(OSError):
        if is_open_to_others(path):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~stat.S_IRWXO)


def close_warehouse(root: AnyPath) -> None:
    """Remove other accounts' access to the warehouse's folder, its top-level entries and the exports.

    The folder's mode alone hides everything below it, but a copy of the secret or of an export keeps its own mode.
    """
    if not isinstance(root, Path):
        return
    for path in (root, *root.iterdir()):
        restrict_permissions(path)
    for day in filter(is_open_to_others, root.glob(f"{EXPORTS}/*/")):
        for path in (*day.rglob("*"), day):
            restrict_permissions(path)
