"""Detects deleted, truncated or added files, by comparing a day's folder with its recorded file sizes."""

import json
from pathlib import Path

from intentcast.errors import UserError
from intentcast.storage.declaration import Origin
from intentcast.storage.tables import declaration_of

CONTENTS = "_contents.json"
"""Parquet readers skip a name that starts with an underscore."""


def list_contents(folder: Path) -> None:
    """Record the files of a day that has just been written."""
    (folder / CONTENTS).write_text(json.dumps(_sizes(folder)), encoding="utf-8")


def check_contents(folder: Path) -> bool:
    """Raise if a day's files differ from those that were written. Return whether the folder has a list of them."""
    found = _sizes(folder)
    if not (folder / CONTENTS).exists():
        if not found:
            raise damage_error(folder, "has lost its files")
        return False
    try:
        listed = json.loads((folder / CONTENTS).read_bytes())
    except ValueError as error:
        raise damage_error(folder / CONTENTS, "is damaged") from error
    for name in sorted(listed.keys() | found.keys()):
        if listed.get(name) != found.get(name):
            fault = "is missing" if name not in found else "is damaged" if name in listed else "does not belong there"
            raise damage_error(folder / name, fault)
    return True


def damage_error(path: Path, fault: str) -> UserError:
    """Return the error for a damaged day folder or file, with the fix that applies to its table."""
    folder = path if path.name.startswith("day=") else path.parent
    table, day = declaration_of(folder.parent.name), folder.name.removeprefix("day=")
    origin, repair = table and table.origin, "Restore that day's folder from a backup"
    if origin in (Origin.LOGS, Origin.EVENTS):
        repair += ", or run `intentcast sessionize --rebuild`"
    elif origin is Origin.NIGHT:
        repair += f", or run `intentcast nightly --day {day} --force`"
    elif origin is Origin.FEATURES:
        repair = "Delete that day's folder, and run `intentcast features`"
    return UserError(f"{path} {fault}.\n{repair}.")


def _sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in folder.glob("*.parquet")}
