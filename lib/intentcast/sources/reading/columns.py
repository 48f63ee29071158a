"""Matches the columns that the settings name to those that a file has."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from intentcast.config.columns import Column
from intentcast.errors import UserError, listing, nearest
from intentcast.sources.files import LogFile

Fix = Callable[[str, str], str]
"""Returns the fix for a missing column, given its key and the closest name that the file has."""


def set_under(section: str) -> Fix:
    """Return a `Fix` that tells the user to set the key under `[section]`."""
    return lambda key, name: f'Set {key} = "{name}" under [{section}] in site.toml.'


def export_it(key: str, name: str) -> str:
    """Return the fix for a column whose name is set by the log format."""
    return "Export that column too, or change path or format under [logs]."


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """Normalise a column name, so that `Event Time`, `event_time` and `eventTime` are equal."""
    return "".join(name.casefold().split()).replace("_", "").replace("-", "").lstrip("\ufeff")


@dataclass(frozen=True)
class Wanted:
    """The columns to read, each under the key that it gets in the result."""

    columns: Mapping[str, Column]
    optional: Collection[str] = ()
    """Keys whose column a file may lack."""
    sparse: Collection[str] = ()
    """Keys whose column must be in a header, but may be absent from JSON, which leaves out what is null."""
    fix: Fix = export_it

    def places(self, file: LogFile, names: Sequence[str]) -> list[int | None]:
        """Return each column's index in `names`, or None for a missing optional one. Raise for any other mismatch."""
        return [self._place(file, names, key, column) for key, column in self.columns.items()]

    def _place(self, file: LogFile, names: Sequence[str], key: str, column: Column) -> int | None:
        if isinstance(column, int):
            found = [column] if column < len(names) else []
        else:
            found = [place for place, name in enumerate(names) if name.strip() == column]
            found = found or [place for place, name in enumerate(names) if loose(name) == loose(column)]
        if len(found) > 1:
            raise UserError(f'{file.name} has {len(found)} columns called "{column}". Rename all but one.')
        if not found and key not in self.optional:
            raise self.missing(file, names, key)
        return found[0] if found else None

    def missing(self, file: LogFile, names: Sequence[str], key: str, meant: str | None = None) -> UserError:
        """Return the error for the missing column `key`. `meant` is the name to suggest, by default the closest."""
        column = self.columns[key]
        named = [name.strip()[:80] for name in names if name.strip()]
        if isinstance(column, int) and not named:
            return UserError(
                f"No column {column} in {file.name}, which has {len(names)}.\n"
                f"Positions count from 0: give {key} one from 0 to {len(names) - 1} in site.toml."
            )
        if not named:
            return UserError(
                f'No column "{column}" in {file.name}, which has no header.\n'
                "Add a header, or give the columns in site.toml as positions from 0."
            )
        taken = {loose(str(other)) for other in self.columns.values()}
        free = [name for name in named if loose(name) not in taken]
        fix = "Export the file again with that column."
        if free:
            fix = self.fix(key, meant or nearest(str(column), free))
        return UserError(f'No column "{column}" in {file.name}. It has: {listing(named)}.\n{fix}')


def lacking(columns: Iterable[object], needs: Iterable[Sequence[str]]) -> list[str]:
    """Return the first name of each need that `columns` does not meet. Any one of its names meets a need."""
    names = {loose(str(column)) for column in columns}
    return [choices[0] for choices in needs if names.isdisjoint(map(loose, choices))]
