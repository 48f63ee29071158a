"""Runs the kernel over a stream of Arrow batches, in chunks that end between histories."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.rows import Kind, order_within_limit, with_flags
from intentcast.features.kernel.shop import ShopState

ROWS_A_CHUNK = 100_000

Work = Callable[[Histories], Iterable[pa.Table]]
"""A function that places cuts in a chunk's histories, and yields what is wanted of their examples."""


def run_kernel(
    work: Work, output: pa.Schema, spec: FeatureSpec, shop: ShopState, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Yield what `work` gives for each chunk, with the columns of `output`. Any that it does not give are null.

    The batches have the columns of `ROW`, and all rows of a bucket must be adjacent.
    """
    for chunk in _chunks(with_flags(batch, spec.mapping) for batch in batches):
        for table in work(Histories(chunk, spec, shop)):
            columns = [
                table[field.name].cast(field.type)
                if field.name in table.column_names
                else pa.nulls(len(table), field.type)
                for field in output
            ]
            yield from pa.table(columns, output).combine_chunks().to_batches()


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
            is_event = pc.equal(rows["kind"], Kind.EVENT.value)
            events = rows.filter(is_event)
            rest = pa.concat_tables([rows.filter(pc.invert(is_event)), events.take(order_within_limit(events))])
        held, size = rest.to_batches(), len(rest)
        limit = max(ROWS_A_CHUNK, 2 * size)
    if size:
        yield pa.Table.from_batches(held)
