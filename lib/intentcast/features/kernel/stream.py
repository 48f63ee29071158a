"""Runs the kernel over a stream of Arrow batches, in chunks that end between histories."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.events import EVENT_COLUMNS, sorted_and_limited
from intentcast.features.kernel.features import COMPUTED, with_features
from intentcast.schemas import Target

ROWS_A_CHUNK = 100_000

AddedColumns = Mapping[str, Callable[[pa.RecordBatch], np.ndarray]]
"""Functions that each give one more column of floats, such as a model's scores, for a batch of finished examples."""


def example_batches(
    target: Target, spec: FeatureSpec, added: AddedColumns, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Yield, for each cut, the fields of its struct `carried`, the columns of `COMPUTED`, and those that are `added`.

    A row is a cut if it has a struct `cut`, with `carried` and the columns that `with_features` takes. Otherwise it is
    an event, with `EVENT_COLUMNS`. Every row has a `history` and a `bucket`. All rows of a history must have the same
    bucket, and all rows of a bucket must be adjacent.
    """
    for chunk in _chunks(batches):
        history, is_cut = chunk["history"].combine_chunks().dictionary_encode().indices, chunk["cut"].is_valid()
        events = chunk.select(EVENT_COLUMNS.names).cast(EVENT_COLUMNS).append_column("history", history)
        cuts = pa.Table.from_struct_array(chunk["cut"]).append_column("history", history)
        for found in with_features(cuts.filter(is_cut), events.filter(pc.invert(is_cut)), target, spec):
            examples = pa.Table.from_struct_array(found["carried"])
            for field in COMPUTED:
                examples = examples.append_column(field, found[field.name])
            for batch in examples.combine_chunks().to_batches():
                yield with_added(batch, added)


def with_added(examples: pa.RecordBatch, added: AddedColumns) -> pa.RecordBatch:
    """Return the examples with the `added` columns after their own."""
    for name, compute in added.items():
        examples = examples.append_column(name, pa.array(compute(examples), pa.float64()))
    return examples


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Yield tables of whole buckets. Each has about `ROWS_A_CHUNK` rows, unless one bucket alone needs more."""
    held, size, limit = [], 0, ROWS_A_CHUNK
    for batch in batches:
        held.append(batch)
        size += len(batch)
        if size < limit:
            continue
        rows = pa.Table.from_batches(held)
        if last_begins := pc.index(rows["bucket"], rows["bucket"][-1]).as_py():
            yield rows[:last_begins]
            rest = rows[last_begins:]
        else:
            # One bucket fills the chunk. Events that are over the daily limit now will be so at the end too.
            is_cut = rows["cut"].is_valid()
            rest = pa.concat_tables([rows.filter(is_cut), sorted_and_limited(rows.filter(pc.invert(is_cut)))])
        held, size = rest.to_batches(), len(rest)
        limit = max(ROWS_A_CHUNK, 2 * size)
    if size:
        yield pa.Table.from_batches(held)
