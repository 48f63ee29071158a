"""The format of the training files. A row is a whole batch, which Petastorm reads far faster than single examples."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from intentcast.models.encoding import Arrays

BLOCK = pa.schema({"examples": pa.int32(), "layout": pa.string(), "content": pa.binary()})


class Block(NamedTuple):
    """One packed batch: its number of examples, the names, types and shapes of its arrays, and their bytes."""

    examples: int
    layout: str
    content: bytes


def pack(batches: list[Arrays]) -> pa.RecordBatch:
    """Return one `BLOCK` row for each batch of arrays."""
    return pa.record_batch(
        [
            [len(batch["label"]) for batch in batches],
            [json.dumps([(name, a.dtype.str, a.shape) for name, a in batch.items()]) for batch in batches],
            [b"".join(array.tobytes() for array in batch.values()) for batch in batches],
        ],
        schema=BLOCK,
    )


def unpack(layout: str, content: bytes) -> Arrays:
    """Return the arrays of one block, given its `layout` and `content`."""
    arrays, offset = {}, 0
    for name, kind, shape in json.loads(layout):
        arrays[name] = np.frombuffer(content, kind, int(np.prod(shape)), offset).reshape(shape).copy()
        offset += arrays[name].nbytes
    return arrays
