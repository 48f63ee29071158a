"""JSON Lines as a table, with dotted names for nested fields: a file's columns, and the reading of single lines."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from os.path import commonprefix
from typing import Any

from intentcast.sources.files import LogFile
from intentcast.sources.reading.blocks import Line, Record
from intentcast.sources.reading.columns import Wanted, loose
from intentcast.sources.reading.lines import numbered_lines
from intentcast.sources.rows import UNREADABLE

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_LINES_FOR_NAMES = 1_000
_LEVELS_FOR_NAMES = 4
_MOST_NAMES = 1_000


def _object(text: str | None) -> dict[str, Any]:
    # A file that was joined from several has byte-order marks inside, and one cut from an array has commas.
    record = _DECODER.decode((text or "").strip("\ufeff, \t"))
    if not isinstance(record, dict):
        raise ValueError("not an object")
    return record


def _first_objects(file: LogFile, most: int | None = _LINES_FOR_NAMES) -> Iterator[dict[str, Any]]:
    for _, text, _ in islice(numbered_lines(file.uri, encoding=file.encoding), most):
        try:
            yield _object(text)
        except (ValueError, RecursionError):
            continue


def _leaves(record: dict[str, Any], levels: int) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict) and levels > 1:
            yield from (f"{key}.{name}" for name in _leaves(value, levels - 1))
        else:
            yield key


def json_names(file: LogFile) -> list[str]:
    """Return the dotted field names in the file's first records."""
    names: dict[str, None] = {}
    for record in _first_objects(file):
        names |= dict.fromkeys(_leaves(record, _LEVELS_FOR_NAMES))
        if len(names) > _MOST_NAMES:
            break
    return [name.encode(errors="replace").decode() for name in names]


def check_json(file: LogFile, wanted: Wanted) -> None:
    """Raise if the file lacks a required column, or has a sparse one under a slightly different name."""
    unseen = [key for key in wanted.columns if key not in wanted.optional]
    records = []
    for record in _first_objects(file):
        records.append(record)
        unseen = [key for key in unseen if not _find(record, str(wanted.columns[key]))]
        if not unseen:
            return
    if not records:
        return
    names = json_names(file)
    if required := [key for key in unseen if key not in wanted.sparse]:
        raise wanted.missing(file, names or ["nothing"], required[0])

    # JSON omits nulls, so a missing field may only mean that nobody logged in or bought.
    taken = {loose(str(column)) for column in wanted.columns.values()}
    for key in unseen:
        column = str(wanted.columns[key])
        alike = [name for name in names if loose(name) not in taken and _may_be_meant(name, column, key)]
        filled = [name for name in alike if any(isinstance(v, str | bool) for r in records for v in _find(r, name))]
        if filled and not any(_find(record, column) for record in _first_objects(file, None)):
            raise wanted.missing(file, names, key, meant=filled[0])


def _may_be_meant(name: str, column: str, key: str) -> bool:
    """Return whether the file's `name` is probably the one intended by the setting `key = column`."""
    has, wrote = loose(name), loose(column)
    if key == "user" and has.replace(".", "") in ("user", "userid"):
        return True
    if has.endswith(f".{wrote}") or wrote.endswith(f".{has}"):
        return not {has, wrote} & {"id", "name", "type", "value", "category"}
    # Sibling fields such as `context.page.url` and `context.page.path` share a prefix, which must not count as
    # similarity.
    parent = len(commonprefix([has, wrote]).rpartition(".")[0])  # noqa: RUF071
    has, wrote = (text[parent:].replace(".", "") for text in (has, wrote))
    if has.removesuffix("id") == wrote.removesuffix("id"):
        return True
    is_typo = has[:1] == wrote[:1] and SequenceMatcher(None, has, wrote).ratio() >= 0.8
    return (is_typo or sorted(has) == sorted(wrote)) and not has.endswith("ip")


def _find(record: dict[str, Any], name: str) -> list[Any]:
    """Return a list that holds the value at a dotted name, or an empty list if there is no such key."""
    if name in record:
        return [record[name]]
    first, _, rest = name.partition(".")
    if isinstance(record.get(first), dict) and (found := _find(record[first], rest)):
        return found
    name = loose(name)
    for key, value in record.items():
        key = loose(key)
        if key == name:
            return [value]
        if isinstance(value, dict) and name.startswith(key + ".") and (found := _find(value, name[len(key) + 1 :])):
            return found
    return []


def _text(found: list[Any]) -> str | None:
    if not found or found[0] is None:
        return None
    text = found[0] if isinstance(found[0], str) else json.dumps(found[0])
    # JSON can encode an unpaired surrogate, which Arrow rejects.
    return text.encode(errors="surrogatepass").decode(errors="replace").strip() or None


def json_record(line: Line, names: Sequence[str]) -> Record:
    """Return the line's number, its problem and its fields `names`."""
    number, text, problem = line
    try:
        record = _object(text)
        return number, None, *[_text(_find(record, name)) for name in names]
    except (ValueError, RecursionError):
        return number, problem or UNREADABLE, *[None] * len(names)
