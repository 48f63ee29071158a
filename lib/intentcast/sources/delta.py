"""Reads which files make up a Delta table now. Its folder also holds the files of earlier versions."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from intentcast.errors import UserError, listing

DELTA_LOG = "_delta_log"

# With any other feature, the data files may not be readable as plain Parquet. Column mapping and deletion vectors are
# refused below only if the table uses them.
_KNOWN_FEATURES = {
    *("timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck"),
    *("variantType", "variantType-preview", "columnMapping", "deletionVectors"),
}


@dataclass(frozen=True)
class Snapshot:
    """The latest version of a Delta table."""

    table_id: str
    schema: pa.Schema
    """It includes the partition columns, which no file has, and columns that were added after a file was written."""
    files: dict[str, dict[str, Any]]
    """The values of each live file's partition columns, by its path below the table."""


def read_snapshot(uri: str) -> Snapshot:
    """Return the latest version of the table at `uri`. Raise if its live files cannot be read as plain Parquet."""
    try:
        table = DeltaTable(uri)
        added, schema = pa.table(table.get_add_actions()), pa.schema(table.schema().to_arrow())
    except (DeltaError, OSError) as error:
        raise UserError(
            f"The Delta table at {uri} cannot be read: {' '.join(str(error).split())[:300]}\n"
            f"Restore its {DELTA_LOG} folder, or export the table as Parquet."
        ) from error

    if unknown := set(table.protocol().reader_features or ()) - _KNOWN_FEATURES:
        raise UserError(
            f"The Delta table at {uri} has features that cannot be read: {listing(sorted(unknown))}.\n"
            "Copy it to a table without them, or export it as Parquet."
        )
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        raise UserError(
            f"The Delta table at {uri} uses column mapping, so its files do not have its columns' names.\n"
            "Set its delta.columnMapping.mode to 'none', or export it as Parquet."
        )
    if "deletion_vector" in added.column_names and added["deletion_vector"].null_count < len(added):
        raise UserError(
            f"The Delta table at {uri} has deletion vectors, so its files still hold deleted rows.\n"
            "Set its delta.enableDeletionVectors to false, and run REORG TABLE ... APPLY (PURGE) on it."
        )
    partitions = added["partition"].to_pylist() if "partition" in added.column_names else [{}] * len(added)
    paths = map(unquote, added["path"].to_pylist())
    return Snapshot(str(table.metadata().id), schema, dict(zip(paths, partitions, strict=True)))
