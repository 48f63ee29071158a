"""Lets Petastorm 0.13.1, its last release, run on current PyArrow and NumPy.

Petastorm imports names that both have removed, and lists row groups through the old `ParquetDataset`.
Its reader, pool and workers are used as they are.
"""

import sys
from dataclasses import dataclass
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq


@dataclass
class _Piece:
    path: str
    open_file_func: Any
    row_group: int | None = None
    partition_keys: tuple[()] = ()

    def get_metadata(self) -> pq.FileMetaData:
        with self.open_file_func(self.path) as file:
            return pq.read_metadata(file)

    def read(self, columns: set[str], partitions: None) -> pa.Table:
        with self.open_file_func(self.path) as file:
            return pq.ParquetFile(file).read_row_group(self.row_group, sorted(columns))


class _Dataset:
    metadata = common_metadata = partitions = None

    def __init__(self, paths: list[str], filesystem: Any, **_: object) -> None:
        self.fs = filesystem
        # Petastorm cuts the paths out of URLs and leaves their escapes in.
        self.pieces = [_Piece(unquote(path.lstrip("/")), filesystem.open) for path in paths]


@cache
def batch_reader() -> Any:
    """Patch Petastorm for the installed PyArrow and NumPy, and return its `make_batch_reader`."""
    for name, member in (("filesystem", "LocalFileSystem"), ("hdfs", "HadoopFileSystem")):
        module = sys.modules.setdefault(f"pyarrow.{name}", ModuleType(f"pyarrow.{name}"))
        vars(module).setdefault(member, getattr(pyarrow.fs, member))
    vars(np).update(string_=np.bytes_, unicode_=np.str_)

    from petastorm import arrow_reader_worker, reader
    from petastorm.etl import dataset_metadata

    for user in (reader, arrow_reader_worker, dataset_metadata):
        user.pq = SimpleNamespace(ParquetDataset=_Dataset, ParquetDatasetPiece=_Piece)
    return reader.make_batch_reader
