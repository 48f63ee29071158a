"""Turns Arrow values of any type into the text that a CSV would have. Nested values become JSON."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EXACT_IN_A_FLOAT = 2**53


def as_texts(values: pa.Array) -> pa.Array:
    """Return a string for each value, or null for a null."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return as_texts(values.dictionary_decode())
    if pa.types.is_timestamp(kind) and kind.tz:
        return _joined(values.cast(pa.timestamp(kind.unit)).cast(pa.string()), "Z")
    if pa.types.is_floating(kind):
        # pandas turns whole ids into floats as soon as one is missing.
        values = values.cast(pa.string()).cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), EXACT_IN_A_FLOAT))
        return pc.coalesce(pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string()), values.cast(pa.string()))
    if pa.types.is_nested(kind):
        return pc.if_else(values.is_valid(), _nested_json(values), None)
    if not isinstance(kind, pa.UuidType):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.string())
    return pa.array(map(_spelt, values.to_pylist()), pa.string())


def _spelt(value: object) -> str | None:
    """Spell a UUID, or bytes that are not UTF-8, for which Arrow has no text."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else str(value)


def _joined(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def _nested_json(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_struct(kind):
        names = _quoted(pa.array([field.name for field in kind], pa.string())).to_pylist()
        members = [_joined(f"{name}: ", _json(field)) for name, field in zip(names, values.flatten(), strict=True)]
        return _joined("{", pc.binary_join_element_wise(*members, ", "), "}")
    is_map = pa.types.is_map(kind)
    lists = values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))) if is_map else values
    flat = lists.flatten()
    items = _joined(_quoted(as_texts(flat.field(0))), ": ", _json(flat.field(1))) if is_map else _json(flat)
    offsets = np.concatenate([[0], np.cumsum(pc.list_value_length(lists).fill_null(0))]).astype(np.int32)
    opening, closing = "{}" if is_map else "[]"
    return _joined(opening, pc.binary_join(pa.ListArray.from_arrays(offsets, items), ", "), closing)


def _json(values: pa.Array) -> pa.Array:
    """Return JSON for each value. Fractions are in quotes, so that whoever parses them keeps their spelling."""
    kind, texts = values.type, as_texts(values)
    is_bare = pa.types.is_nested(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    return (texts if is_bare else _quoted(texts)).fill_null("null")


def _quoted(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring(pc.replace_substring(texts, "\\", "\\\\"), '"', '\\"')
    for code in range(32) if pc.match_substring_regex(texts, r"[\x00-\x1f]").true_count else ():
        texts = pc.replace_substring(texts, chr(code), f"\\u{code:04x}")
    return _joined('"', texts, '"')
