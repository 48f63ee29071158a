"""Reads which files and rows make up a Delta table now. Its folder also holds those of earlier versions."""

from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from intentcast.errors import UserError, listing
from intentcast.locations import delta_options, is_remote
from intentcast.storage.delta import DELTA_LOG

# With any other feature, the data files may not be readable as Parquet.
_KNOWN_FEATURES = {
    *("timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck"),
    *("variantType", "variantType-preview", "columnMapping", "deletionVectors"),
}
_PHYSICAL_NAME = b"delta.columnMapping.physicalName"


@dataclass(frozen=True)
class DeltaSource:
    """The version of a Delta table that a file is a part of."""

    table_id: str
    uri: str
    version: int
    schema: pa.Schema
    """It includes the partition columns, which no file has, and columns that were added after a file was written."""
    maps_columns: bool
    """Whether the files know the columns by other names, so that a column can be renamed or dropped."""
    replaced: frozenset[str] = frozenset()
    """The names of the files that are still in its folder but belong only to earlier versions."""


class LiveFile(NamedTuple):
    partition: dict[str, Any]
    deletions: str
    """A text that changes with the file's deletion vector, and is empty without one."""


def read_snapshot(uri: str) -> tuple[DeltaSource, dict[str, LiveFile]]:
    """Return the latest version of the table at `uri`, and its files by their paths below it."""
    try:
        table = DeltaTable(uri, storage_options=delta_options(uri))
        added, schema = pa.table(table.get_add_actions()), pa.schema(table.schema().to_arrow())
    except (DeltaError, OSError) as error:
        if is_remote(uri) and (isinstance(error, OSError) or "ObjectStore" in str(error)):
            raise
        raise UserError(
            f"The Delta table at {uri} cannot be read: {' '.join(str(error).split())[:300]}\n"
            f"Restore its {DELTA_LOG} folder, or export the table as Parquet."
        ) from error

    if unknown := set(table.protocol().reader_features or ()) - _KNOWN_FEATURES:
        raise UserError(
            f"The Delta table at {uri} has features that cannot be read: {listing(sorted(unknown))}.\n"
            "Name it by `table` on a platform that reads it, copy it to a table without them, or export it as Parquet."
        )
    maps_columns = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    actions = added.select([name for name in ("path", "partition", "deletion_vector") if name in added.column_names])
    files = {
        unquote(action["path"]): LiveFile(action.get("partition") or {}, _digest(action.get("deletion_vector")))
        for action in actions.to_pylist()
    }
    return DeltaSource(str(table.metadata().id), uri, table.version(), schema, maps_columns), files


def _digest(vector: dict[str, Any] | None) -> str:
    return f" without {sha256(str(vector).encode()).hexdigest()[:16]}" if vector else ""


def deleted_rows(source: DeltaSource, uri: str) -> np.ndarray:
    """Return the positions, from 0, of the rows of the file at `uri` that its deletion vector removes."""
    below = uri.removeprefix("file://").removeprefix(source.uri)
    (found,) = (rows for path, rows in _deletion_vectors(source.uri, source.version).items() if path.endswith(below))
    return found


@lru_cache(maxsize=1)
def _deletion_vectors(uri: str, version: int) -> dict[str, np.ndarray]:
    table = DeltaTable(uri, version, storage_options=delta_options(uri))
    return {
        unquote(path.as_py()): np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False))
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
        for path, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }


def as_stored(field: pa.Field) -> pa.Field:
    """Return a column of a table with column mapping under the names that its files have, at every depth."""
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(as_stored, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(as_stored(kind.key_field).with_nullable(False), as_stored(kind.item_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(as_stored(kind.value_field))
    return pa.field((field.metadata or {}).get(_PHYSICAL_NAME, field.name), kind)
