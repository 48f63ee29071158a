"""Finds in a block of JSON Lines what Arrow's reader does not give: its keys, and whole objects as text."""

import json
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.sources.reading.blocks import joined

# The first quote ends a key: it is not escaped, and no string can start after the character before it.
_FRACTION = r'([^\\,:\[{\s]"\s*:\s*)(-?\d+[.eE][\d.eE+-]*)'


def keys_in(lines: pa.StringArray) -> dict[str, list[str]]:
    """Return every key in the lines, at any depth, with the ways it is escaped. A few values may be among them."""
    buffer = joined(lines)
    data = np.frombuffer(buffer, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    following = data[quotes[1:] + 1]
    closing = np.flatnonzero((following == ord(":")) | (following == ord(" ")) | (following == ord("\t")))
    keys = defaultdict(list)
    for spelt in pc.unique(_pieces(buffer, quotes[closing] + 1, quotes[closing + 1])).to_pylist():
        with suppress(ValueError):
            keys[json.loads(f'"{spelt}"') if "\\" in spelt else spelt].append(spelt)
    return keys


def top_level_objects(lines: pa.StringArray, keys: dict[str, list[str]]) -> dict[str, pa.Array]:
    """Return, for each of `keys`, the text of the object that it holds in each line, or null. Fractions get quotes.

    The lines must be valid JSON objects.
    """
    buffer = joined(lines)
    data = np.frombuffer(buffer.to_pybytes().replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    braces = np.flatnonzero((data == ord("{")) | (data == ord("}")))
    braces = braces[np.searchsorted(quotes, braces) % 2 == 0]
    opens = data[braces] == ord("{")
    depth = np.cumsum(np.where(opens, 1, -1))
    starts, ends = braces[opens & (depth == 2)], braces[~opens & (depth == 1)] + 1

    # An object in a list has no key of its own, which shows in the bracket or the comma before it.
    quote = np.searchsorted(quotes, starts) - 1
    gaps = _pieces(buffer, np.maximum(quotes[quote] + 1, np.concatenate([[0], ends])[:-1]), starts)
    keyed = pc.equal(pc.ascii_trim_whitespace(gaps), ":").to_numpy(zero_copy_only=False)
    starts, ends, quote = starts[keyed], ends[keyed], quote[keyed]
    names, objects = _pieces(buffer, quotes[quote - 1] + 1, quotes[quote]), _pieces(buffer, starts, ends)
    line_of = np.searchsorted(np.cumsum(pc.binary_length(lines)), starts)

    def held_by(spellings: list[str]) -> pa.Array:
        places, found = np.full(len(lines), -1), pc.indices_nonzero(pc.is_in(names, pa.array(spellings))).to_numpy()
        places[line_of[found]] = found
        return pc.replace_substring_regex(objects.take(pa.array(places, mask=places < 0)), _FRACTION, r'\1"\2"')

    return {key: held_by(spellings) for key, spellings in keys.items()}


def _pieces(buffer: pa.Buffer, starts: np.ndarray, ends: np.ndarray) -> pa.StringArray:
    """Return the texts between these positions, which are in order and do not overlap."""
    offsets = np.concatenate([[0], np.column_stack([starts, ends]).ravel()]).astype(np.int32)
    with_gaps = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), buffer)
    return with_gaps.take(np.arange(1, len(with_gaps), 2))
