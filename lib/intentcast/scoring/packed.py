"""Keeps a batch's features as one compressed value, for the few examples whose reasons will be wanted.

Spark would spend longer converting and writing everyone's lists of steps than the kernel spends computing them.
"""

import secrets

import numpy as np
import pyarrow as pa

from intentcast.schemas import FEATURES

PACKED_COLUMNS = pa.schema({"batch": pa.int64(), "row": pa.int32(), "packed": pa.binary()})
"""An example is the `row` of its `batch`. The batch's first example has all their features in `packed`."""


def with_packed_features(examples: pa.Table) -> pa.Table:
    """Add `PACKED_COLUMNS` to a batch of examples."""
    features, sink, size = examples.select(FEATURES.names), pa.BufferOutputStream(), len(examples)
    with pa.ipc.new_stream(sink, features.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(features)
    packed = pa.concat_arrays([pa.array([sink.getvalue().to_pybytes()]), pa.nulls(size - 1, pa.binary())])
    examples = examples.append_column("batch", pa.repeat(secrets.randbits(63), size))
    return examples.append_column("row", [np.arange(size, dtype=np.int32)]).append_column("packed", packed)


def unpacked(packed: pa.Buffer, rows: pa.Array) -> pa.Table:
    """Return the features of these rows of a batch."""
    return pa.ipc.open_stream(packed).read_all().take(rows).cast(FEATURES)
