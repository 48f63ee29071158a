"""Parquet as a table, with dotted names for nested fields. Times and amounts keep their type, and ids become text."""

import json
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from intentcast.sources.reading.blocks import Split
from intentcast.sources.reading.parquet_batches import FieldPath, parquet_batches
from intentcast.sources.reading.typed import Typed
from intentcast.sources.rows import DAMAGED_FILE

EXACT_IN_A_FLOAT = 2**53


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
            one = one.dictionary_decode() if pa.types.is_dictionary(one.type) else one
            columns |= {typed[key].column(key): _typed(one, typed[key])} if key in typed else {key: as_texts(one)}
        yield columns


def _typed(values: pa.Array, how: Typed) -> pa.Array:
    if how is Typed.NUMBER and values.type != how.type:
        # By way of its shortest text, the 19.99 of a float or a decimal becomes the double that is nearest to 19.99.
        values = values.cast(pa.string())
    return values.cast(how.type, safe=False)


def as_texts(values: pa.Array) -> pa.Array:
    """Return values of any type as the text that a CSV would have."""
    kind = values.type
    if pa.types.is_timestamp(kind) and kind.tz:
        in_utc = values.cast(pa.timestamp(kind.unit)).cast(pa.string())
        return pc.binary_join_element_wise(in_utc, "Z", "")
    if pa.types.is_floating(kind):
        # pandas turns whole ids into floats as soon as one is missing.
        values = values.cast(pa.string()).cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), EXACT_IN_A_FLOAT))
        return pc.coalesce(pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string()), values.cast(pa.string()))
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return pa.array(map(_text, values.to_pylist()), pa.string())
    return values.cast(pa.string())


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    return None if value is None else str(value)
