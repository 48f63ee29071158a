"""Reads a table's fields where a key may name several columns, and a dotted name may reach into JSON text."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.columns import Column as Name
from intentcast.sources.cleaning import tidy
from intentcast.sources.files import LogFile
from intentcast.sources.reading.columns import Fix, export_it, loose
from intentcast.sources.reading.tables import first_records, read_table
from intentcast.sources.rows import UNREADABLE

# Skips texts and whole numbers up to the next number with a fraction or an exponent.
_NEXT_FRACTION = r'\G((?:"(?:[^"\\]++|\\.)*+"|[^"\d-]++|-?\d++(?![.eE]))*+)(-?\d++[.eE][\d.eE+-]*+)'
_LEVELS_FOR_NAMES = 3
_MOST_NAMES = 1_000
_RECORDS_FOR_NAMES = 1_000


def read_fields(
    spark: SparkSession,
    files: Sequence[LogFile],
    fields: Mapping[str, Sequence[Name]],
    json_columns: Collection[str],
    optional: Collection[str] = (),
    sparse: Collection[str] = (),
    fix: Fix = export_it,
) -> DataFrame:
    """Return `file`, `line`, `problem` and, for each key of `fields`, the first of its columns that has a value.

    A name below one of `json_columns` is looked up in that column's JSON. The other arguments are `read_table`'s.
    """
    # A key with one plain column is left as `read_table` gives it.
    combined = [key for key, names in fields.items() if names[1:] or holder_of(names[0], json_columns)]
    aliases = {key: [f"{key}__{n}" for n in range(len(fields[key]))] if key in combined else [key] for key in fields}
    plain: dict[str, Name] = {}
    inside: dict[str, dict[str, str]] = defaultdict(dict)
    for key, names in fields.items():
        for alias, name in zip(aliases[key], names, strict=True):
            if holder := holder_of(name, json_columns):
                inside[holder][alias] = ".".join(str(name).split(".")[holder.count(".") + 1 :])
            else:
                plain[alias] = name
    texts = {f"json__{place}": holder for place, holder in enumerate(inside)}

    records = read_table(
        spark,
        files,
        plain | texts,
        optional=[*texts, *(alias for key in optional for alias in aliases[key] if alias in plain)],
        sparse=[alias for key in fields if key in sparse or len(fields[key]) > 1 for alias in aliases[key]],
        fix=lambda alias, name: fix(alias.partition("__")[0], name),
    )
    for text, holder in texts.items():
        records = _with_fields_of(records.withColumn(text, with_exact_numbers(F.col(text))), text, inside[holder])
    firsts = {key: F.coalesce(*(tidy(F.col(alias)) for alias in aliases[key])) for key in combined}
    # Spark Connect refuses an empty mapping.
    records = records.withColumns(firsts) if firsts else records
    return records.drop(*(name for name in records.columns if "__" in name))


def _with_fields_of(records: DataFrame, text: str, names: Mapping[str, str]) -> DataFrame:
    """Add a column for each key of `names`, with the value at that dotted name in the JSON of the column `text`."""
    entries, keys = F.col(f"{text}_entries"), F.col(f"{text}_keys")
    records = records.withColumn(f"{text}_entries", F.from_json(text, "map<string, string>"))
    records = records.withColumn(f"{text}_keys", F.transform(F.map_keys(entries), loose_text))

    def value(name: str) -> Column:
        place = F.array_position(keys, loose(name)).cast("int") - 1
        return F.coalesce(F.try_element_at(entries, F.lit(name)), F.get(F.map_values(entries), place))

    deeper: dict[str, dict[str, str]] = defaultdict(dict)
    for alias, name in names.items():
        if "." in name:
            deeper[name.partition(".")[0]][alias] = name.partition(".")[2]
    for place, (parent, below) in enumerate(deeper.items()):
        records = _with_fields_of(records.withColumn(f"{text}_{place}", value(parent)), f"{text}_{place}", below)
    # A key may itself hold a dot.
    found = {alias: F.coalesce(value(name), alias) if "." in name else value(name) for alias, name in names.items()}
    is_cut = F.col(text).startswith("{") & entries.isNull()
    return records.withColumns(found | {"problem": F.coalesce("problem", F.when(is_cut, UNREADABLE))})


def with_exact_numbers(json_text: Column) -> Column:
    """Quote the fractions in JSON. Spark would respell the id 1234.50 as 1234.5, and a time as 1.7408232E9."""
    return F.regexp_replace(json_text, _NEXT_FRACTION, '$1"$2"')


def loose_text(text: Column) -> Column:
    """Normalise a name in Spark as `loose` does in Python."""
    return F.translate(F.lower(text), " _-", "")


def holder_of(name: Name, columns: Iterable[str]) -> str | None:
    """Return the one of `columns` that the dotted `name` lies below, if any."""
    return next((column for column in columns if loose(str(name)).startswith(f"{loose(column)}.")), None)


def leaves(columns: Collection[Name]) -> list[str]:
    """Return the named columns that have no other column below them. Only these can be JSON text."""
    parents = parents_of(columns)
    return [column for column in columns if isinstance(column, str) and column not in parents]


def parents_of(columns: Iterable[Name]) -> set[str]:
    """Return the names above dotted names: `a` and `a.b` for `a.b.c`."""
    return {name[:end] for name in map(str, columns) for end, letter in enumerate(name) if letter == "."}


def names_inside(file: LogFile, json_columns: Sequence[str]) -> list[str]:
    """Return the dotted names of the fields in these columns of a file's first records."""
    sample = first_records(file, json_columns, _RECORDS_FOR_NAMES) if json_columns and not file.table else {}
    return [name for column, texts in sample.items() for name in unpacked(str(column), texts)]


def unpacked(column: str, texts: Sequence[str | None]) -> dict[str, list[str | None]]:
    """Return the values of each field, by dotted name, in those of a column's sampled `texts` that are JSON objects."""
    found: dict[str, list[str | None]] = {}
    for place, text in enumerate(texts):
        for name, value in _flattened(column, _json_object(text), _LEVELS_FOR_NAMES):
            if name not in found and len(found) < _MOST_NAMES:
                found[name] = [None] * len(texts)
            if name in found and value is not None:
                found[name][place] = value if isinstance(value, str) else json.dumps(value)
    return found


def _json_object(text: str | None) -> dict[str, object]:
    try:
        return dict(json.loads(text)) if text and text.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def _flattened(parent: str, record: dict[str, object], levels: int) -> Iterator[tuple[str, object]]:
    for key, value in record.items():
        if isinstance(value, dict) and levels > 1:
            yield from _flattened(f"{parent}.{key}", value, levels - 1)
        else:
            yield f"{parent}.{key}", value
