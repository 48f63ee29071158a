"""Parquet as a table, with dotted names for nested fields. Times and amounts keep their type, and ids become text."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from intentcast.sources.reading.blocks import Split
from intentcast.sources.reading.parquet_batches import FieldPath, parquet_batches
from intentcast.sources.reading.texts import as_texts
from intentcast.sources.reading.typed import Typed
from intentcast.sources.rows import DAMAGED_FILE


def parquet_records(
    paths: Mapping[str, FieldPath], typed: Mapping[str, Typed], split: Split
) -> Iterator[dict[str, pa.Array]]:
    """Yield batches of `line` and the field at each key's path, as text unless the key is in `typed`."""
    for lines, values in parquet_batches(split, list(paths.values())):
        columns = {"line": pa.array(lines)}
        if values is None:
            yield columns | {"problem": pa.array([DAMAGED_FILE])}
            continue
        for key, one in zip(paths, values, strict=True):
            columns |= {typed[key].column(key): _typed(one, typed[key])} if key in typed else {key: as_texts(one)}
        yield columns


def _typed(values: pa.Array, how: Typed) -> pa.Array:
    if how is Typed.NUMBER and values.type != how.type:
        # By way of its shortest text, the 19.99 of a float or a decimal becomes the double that is nearest to 19.99.
        values = values.cast(pa.string())
    return values.cast(how.type, safe=False)
