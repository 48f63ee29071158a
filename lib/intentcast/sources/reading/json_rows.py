"""Parses JSON Lines with Arrow's reader. The few lines that it refuses are read one by one.

Numbers are put in quotes first. Arrow and Spark would both read 1234.50 as 1234.5, and those are two ids.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from intentcast.sources.reading import blocks
from intentcast.sources.reading.blocks import Split
from intentcast.sources.reading.columns import loose
from intentcast.sources.reading.json_scan import keys_in, top_level_objects
from intentcast.sources.reading.json_table import json_record
from intentcast.sources.reading.parquet_batches import FieldPath, field_at

_SCALAR = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false"
_ONE_OBJECT = r"^[ \t]*\{"
_FEWEST_LINES = 16
_LINES_FOR_OBJECTS = 100
_SAFE_DEPTH = 900


def json_batches(names: Sequence[str], split: Split) -> Iterator[pa.RecordBatch]:
    """Yield the fields at the dotted `names` of the split's lines, as batches of `Record`s."""
    for block in filter(len, blocks.line_blocks(split)):
        texts = block["text"]
        parser = _Parser(names, texts)
        is_whole = blocks.matching(texts, _ONE_OBJECT) & _flags(pc.ends_with(pc.utf8_rtrim_whitespace(texts), "}"))
        yield blocks.in_line_order(parser.parse_where(block, is_whole & ~_may_be_deep(texts)))


def _flags(values: pa.Array) -> np.ndarray:
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def _may_be_deep(texts: pa.StringArray) -> np.ndarray:
    found = _flags(pc.greater(pc.binary_length(texts), 2 * _SAFE_DEPTH)).copy()
    long = texts.filter(found)
    found[found] = _flags(pc.greater(pc.add(*(pc.count_substring(long, one) for one in "[{")), _SAFE_DEPTH))
    return found


def _paths(names: Sequence[str], keys: Iterable[str]) -> list[list[FieldPath]]:
    """Return, for each dotted name, the sequences of `keys` that it may stand for, with the exact spelling first."""
    alike = defaultdict(list)
    for key in keys:
        alike[loose(key)].append(key)

    def below(parts: list[str]) -> Iterator[FieldPath]:
        for count in (len(parts), *range(1, len(parts))):
            first = ".".join(parts[:count])
            for key in sorted(alike.get(loose(first), []), key=lambda key: (key != first, key)):
                yield from ((key, *rest) for rest in (below(parts[count:]) if parts[count:] else [()]))

    return [list(below(name.split("."))) for name in names]


class _Parser:
    """Parses the lines of one block."""

    def __init__(self, names: Sequence[str], lines: pa.StringArray) -> None:
        self._names, self._schema, keys = names, blocks.record_schema(len(names)), keys_in(lines)
        paths = _paths(names, keys)
        every = {path for some in paths for path in some}

        def pattern(wanted: Iterable[FieldPath]) -> str:
            spellings = sorted({spelt for path in wanted for spelt in keys[path[-1]]})
            return '"(?:' + "|".join(rf"\Q{spelt}\E" for spelt in spellings) + r')"[ \t]*:[ \t]*'

        # Arrow cannot give an object such as `properties` as text, so those at the top level are cut out of the lines.
        sample = lines[:_LINES_FOR_OBJECTS]
        objects = {path for path in every if not path[1:] and blocks.matching(sample, pattern([path]) + r"\{").any()}
        scalars = every - objects
        # Any other line in which a wanted key holds an object is read on its own, so none has a value below that key.
        self._paths = [[one for one in some if not any(one[:n] in scalars for n in range(len(one)))] for some in paths]
        self._fields = pa.schema(_fields({path for some in self._paths for path in some} - objects or {("",)}))
        self._objects = {key: keys[key] for (key,) in objects}
        self._scalar_key, self._object_key = pattern(scalars), pattern(objects)

    def parse_where(
        self, block: pa.RecordBatch, is_regular: np.ndarray, is_sifted: bool = False
    ) -> list[pa.RecordBatch]:
        """Return the block's records. Arrow is tried on the regular lines."""
        if is_regular.all():
            return self._parse(block, is_sifted)
        return [*self._parse(block.filter(is_regular), is_sifted), self._one_by_one(block.filter(~is_regular))]

    def _parse(self, block: pa.RecordBatch, is_sifted: bool) -> list[pa.RecordBatch]:
        if not len(block):
            return []
        with suppress(pa.ArrowInvalid):
            return self._at_once(block)
        if not is_sifted:
            return self.parse_where(block, ~blocks.matching(block["text"], self._scalar_key + r"[\[{]"), is_sifted=True)
        if len(block) <= _FEWEST_LINES:
            return [self._one_by_one(block)]
        step = max(_FEWEST_LINES, len(block) // 8)
        return [part for at in range(0, len(block), step) for part in self._parse(block.slice(at, step), True)]

    def _at_once(self, block: pa.RecordBatch) -> list[pa.RecordBatch]:
        texts = pc.replace_substring_regex(block["text"], f"({self._scalar_key})({_SCALAR})", r'\1"\2"')
        data = blocks.joined(texts)
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=data.size + 1),
            arrow_json.ParseOptions(self._fields, unexpected_field_behavior="ignore"),
        )
        # JSON can encode an unpaired surrogate, which gives invalid UTF-8.
        table.validate(full=True)
        if len(table) != len(block):
            raise pa.ArrowInvalid("A line holds more than one object.")

        nulls, fields, is_odd, objects = pa.nulls(len(block), pa.string()), [], np.zeros(len(block), bool), {}
        if self._objects:
            objects = {(key,): texts for key, texts in top_level_objects(block["text"], self._objects).items()}
            is_odd |= blocks.matching(block["text"], self._object_key + r"[^{n \t]")
        for paths in self._paths:
            found = [objects[one] if one in objects else field_at(blocks.whole(table[one[0]]), one) for one in paths]
            fields.append(blocks.stripped(found[0]) if found else nulls)
            # Arrow cannot tell a null from a missing key, and only a missing key gives way to another spelling.
            for values in found[1:]:
                is_odd |= _flags(pc.and_(found[0].is_null(), values.is_valid()))
        records = pa.record_batch([block["line"], nulls, *fields], schema=self._schema)
        return [records.filter(~is_odd), self._one_by_one(block.filter(is_odd))] if is_odd.any() else [records]

    def _one_by_one(self, block: pa.RecordBatch) -> pa.RecordBatch:
        return blocks.as_batch([json_record(line, self._names) for line in blocks.lines_in(block)], self._schema)


def _fields(paths: set[FieldPath]) -> list[tuple[str, Any]]:
    """Return the nested fields that have a string at each of the paths."""
    return [
        (key, pa.string() if (key,) in paths else pa.struct(_fields({path[1:] for path in paths if path[0] == key})))
        for key in sorted({path[0] for path in paths})
    ]
