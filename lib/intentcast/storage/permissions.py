"""Closes a warehouse to the machine's other accounts. What its owner and its group may do is left as it is."""

import stat
from contextlib import suppress
from pathlib import Path

EXPORTS = "exports"


def is_open_to_others(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IRWXO)


def close_to_others(path: Path) -> None:
    """As `chmod o-rwx`. Only a file's owner may do that, and some mounts have no permissions, so it can fail."""
    with suppress(OSError):
        if is_open_to_others(path):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~stat.S_IRWXO)


def close_warehouse(root: Path) -> None:
    """A closed folder hides all below it. The secret and the exports are closed too, since a copy keeps their mode."""
    for path in (root, *root.iterdir()):
        close_to_others(path)
    for day in filter(is_open_to_others, root.glob(f"{EXPORTS}/*/")):
        for path in (*day.rglob("*"), day):
            close_to_others(path)
