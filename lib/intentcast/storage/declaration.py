"""The classes with which `tables.py` declares the warehouse's datasets and their dependencies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, Self

import pyarrow as pa

from intentcast.config.site import Site

ID_COLUMNS = ("visitor_id", "person_id", "user_id", "owners")
"""A column with one of these names identifies a person, so `forget` searches it."""


class Origin(Enum):
    """What writes a table. This decides how the table is repaired and rebuilt, and how people are erased from it."""

    LOGS = auto()
    """It is read from users' files. A forgotten person's rows are blanked, so that the row counts still add up."""
    EVENTS = auto()
    """It is derived from `events`, in the same transaction as they are."""
    FEATURES = auto()
    """It is derived when a model is trained."""
    NIGHT = auto()
    """It is published by a night, and is rebuilt only on request."""
    OTHER = auto()


class Input(NamedTuple):
    """A day of a dataset reads `source` from `before` days earlier to `after` days later. None means no limit."""

    source: "Dataset"
    before: int | None = 0
    after: int | None = 0


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Anything that is stored per day: a table, or counts in a JSON record."""

    name: str
    inputs: Callable[[Site], Sequence[Input]] = lambda site: ()
    settings: tuple[str, ...] = ()
    """The tables and keys of site.toml that it depends on. `outcome` stands for the dataset's own outcome."""
    version: int = 1
    """The version of its logic. Increment it when the same inputs would give different rows."""
    code: str | None = None
    """A package whose source is hashed, so that any change to it counts as a new version."""
    per_outcome: bool = False
    outcome: str = ""

    def of_outcome(self, outcome: str) -> Self:
        """Return this dataset's copy for an additional outcome, or the dataset itself if all outcomes share it."""
        return replace(self, name=f"{self.name}_{outcome}", outcome=outcome) if outcome and self.per_outcome else self


@dataclass(frozen=True, kw_only=True)
class Table(Dataset):
    """A dataset that is stored as Parquet, in `<name>/day=YYYY-MM-DD/`. `columns` does not include `day`."""

    columns: pa.Schema
    origin: Origin = Origin.OTHER
    expires: bool = True
    """Whether `keep_days` drops its old days unconditionally."""

    @property
    def is_public(self) -> bool:
        """Whether users may read it, through the catalog or `Project.table`."""
        return not self.name.startswith("_")

    @property
    def id_columns(self) -> list[str]:
        return [name for name in ID_COLUMNS if name in self.columns.names]
