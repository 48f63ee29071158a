"""Detects deleted, truncated or added files, by comparing a day's folder with the table's Delta log."""

from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING

from intentcast.errors import UserError
from intentcast.locations import AnyPath, files_below, for_each
from intentcast.storage.declaration import Origin
from intentcast.storage.tables import declaration_of

if TYPE_CHECKING:
    from intentcast.storage.delta import Snapshot


def check_files(folder: AnyPath, snapshot: "Snapshot", days: Iterable[date], is_quiet: bool) -> None:
    """Raise if a file of these days is missing or has another size.

    If the warehouse `is_quiet`, so that no commit is under way, a file that the log does not list is a fault too.
    """

    def check(day: date) -> None:
        place, listed = folder / f"day={day}", {file.name: file.size for file in snapshot.days[day]}
        found = {name: size for name, size in files_below(place).items() if name.endswith(".parquet")}
        for name in sorted(listed.keys() | found.keys() if is_quiet else listed):
            if listed.get(name) != found.get(name):
                fault = "is damaged" if name in listed else "does not belong there"
                raise damage_error(place / name, fault if name in found else "is missing")
        snapshot.verified.add(day)

    for_each(folder, check, sorted(set(days) - snapshot.verified))


def damage_error(path: AnyPath, fault: str) -> UserError:
    """Return the error for a damaged day folder or file, with the fix that applies to its table."""
    folder = path if path.name.startswith("day=") else path.parent
    table, day = declaration_of(folder.parent.name), folder.name.removeprefix("day=")
    origin, repair = table and table.origin, "Restore that day's folder from a backup"
    if origin in (Origin.LOGS, Origin.EVENTS):
        repair += ", or run `intentcast sessionize --rebuild`"
    elif origin is Origin.NIGHT:
        repair += f", or run `intentcast nightly --day {day} --force`"
    elif origin is Origin.FEATURES:
        repair = f"Delete {folder.parent}, and run `intentcast features`"
    return UserError(f"{path} {fault}.\n{repair}.")
