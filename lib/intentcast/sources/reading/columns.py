"""Matches the columns that the settings name to those that a file has."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from intentcast.config.sources import Column
from intentcast.errors import UserError, listing, nearest
from intentcast.sources.files import LogFile

Fix = Callable[[str, str], str]
"""Words the fix for a missing column, from its key and the nearest name that the file has."""


def set_under(section: str) -> Fix:
    return lambda key, name: f'Set {key} = "{name}" under [{section}] in site.toml.'


def export_it(key: str, name: str) -> str:
    return "Export that column too, or change path or format under [logs]."


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """The same text for `Event Time`, `event_time` and `eventTime`."""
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
        """Where each column is among a file's `names`."""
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
    """Each need is met by any one of its names. Gives the first name of those that are not."""
    names = {loose(str(column)) for column in columns}
    return [choices[0] for choices in needs if names.isdisjoint(map(loose, choices))]
