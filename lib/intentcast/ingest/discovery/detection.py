"""Infers the [logs], [orders] and [customers] settings from the files at a location."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

from intentcast.errors import UserError, listing
from intentcast.ingest.discovery.globs import path_of, path_of_logs
from intentcast.ingest.discovery.guessing import (
    guess_customer_columns,
    guess_log_columns,
    has_events,
    proven_date_order,
    sample_of,
)
from intentcast.ingest.discovery.order_columns import are_line_items, guess_order_columns, holds_orders
from intentcast.ingest.discovery.trial import check_sample
from intentcast.sources.files import LogFile, list_files
from intentcast.sources.formats import FORMATS
from intentcast.sources.reading.lines import numbered_lines

_SIDE_FILES = {
    "orders": re.compile(r"(?<![a-z])(order|buy|purchase|transaction)s?(?![a-z])"),
    "customers": re.compile(r"(?<![a-z])customers?(?![a-z])"),
}
# Log files may have these names too, so such a file must also have order columns.
_PERHAPS_ORDERS = re.compile(r"(?<![a-z])(line|invoice|sale|receipt)s?(?![a-z])")
_FILES_SAMPLED = 8


def detect(location: str, warehouse: str, log_format: str | None = None) -> dict[str, dict[str, Any]]:
    """Return the [logs], [orders] and [customers] tables for the files at `location` that are outside `warehouse`.

    There is no [logs] if the files hold only orders and customers.
    """
    if log_format is not None and log_format not in FORMATS:
        raise UserError(f'Unknown format "{log_format}". Choose from: {listing(FORMATS)}.')
    files = list_files(location, outside=warehouse)
    formats = _formats([file for file in files if not _is_empty(file)], log_format)
    if not formats:
        raise UserError(f"Every file at {location} is empty.\nExport the logs again, or name another place.")

    sides = _side_files(formats)
    logs = [file for file in formats if not any(file in side for side in sides.values())]
    orders = [*logs, *sides.get("orders", ())]
    are_orders = (formats[file] == "table" and holds_orders(sample_of(file), file not in logs) for file in orders)
    if orders and not log_format and all(are_orders):
        tables = _side_tables(sides | {"orders": orders}, formats, warehouse, None)
        if "orders" in tables:
            return tables if "customers" in sides else {"orders": tables["orders"] | {"path": location}}
    if not logs:
        sides, logs = {}, list(formats)
    settings: dict[str, Any] = {"path": location, "format": log_format or _one_format({f: formats[f] for f in logs})}
    if settings["format"] == "table":
        settings |= _table_settings(logs)

    tables = {"logs": settings} | _side_tables(sides, formats, warehouse, settings.get("columns", {}))
    if sides:
        # Reading the logs skips the orders and the customers, so their common folder serves and misses no later file.
        others = set(formats) - set(logs)
        by_word = path_of_logs(logs, others, warehouse)
        settings["path"] = by_word or (location if set(sides) <= set(tables) else path_of(logs, others, warehouse))
    return tables


def _side_tables(
    sides: Mapping[str, list[LogFile]], files: Collection[LogFile], warehouse: str, log_columns: dict[str, Any] | None
) -> dict[str, dict[str, Any]]:
    """Return [orders] and [customers], for those of the `sides` that have the columns that they need."""
    tables: dict[str, dict[str, Any]] = {}
    for section, side in sides.items():
        sample = sample_of(side[0])
        if section == "orders":
            columns = guess_order_columns(sample, log_columns)
            usable = "time" in columns and bool({"user", "visitor"} & set(columns))
        else:
            columns = guess_customer_columns(sample)
            usable = "user" in columns
        if usable:
            time = columns.get("time", columns.get("valid_from"))
            order = None if time is None else proven_date_order(sample[time])
            word = re.search(_SIDE_FILES[section].pattern, side[0].name, re.IGNORECASE)
            path = path_of(side, set(files) - set(side), warehouse, word[0] if word else None)
            tables[section] = {"path": path, "date_order": order, "columns": columns}
            if section == "orders" and are_line_items(sample, columns):
                tables[section]["line_items"] = True
    return tables


def _is_empty(file: LogFile) -> bool:
    return not file.is_parquet and not list(islice(numbered_lines(file.uri), 1))


def _formats(files: Sequence[LogFile], stated: str | None) -> dict[LogFile, str | None]:
    """Return the name of each file's format, or None if it has none."""
    found: dict[LogFile, str | None] = {}
    last = None
    for file in files:
        # Each try opens the file, so the last file's format comes first. `table` fits nearly any, so it comes last.
        names = sorted([stated, "table"] if stated else FORMATS, key=lambda name: (name == "table", name != last))
        found[file] = last = next((name for name in names if FORMATS[name].recognises(file)), None)
    return found


def _one_format(formats: dict[LogFile, str | None]) -> str:
    examples = {name: file.name for file, name in reversed(formats.items())}
    if None in examples:
        raise UserError(
            f"{examples[None]} does not look like any of: {listing(FORMATS)}.\n"
            "Move it away, name the logs with a glob, or state their format with --format."
        )
    if len(examples) > 1:
        raise UserError(
            f"The formats differ: {listing(f'{file} is {name}' for name, file in examples.items())}.\n"
            "Name one kind with a folder or a glob, or state the format with --format."
        )
    return str(next(iter(examples)))


def _side_files(formats: dict[LogFile, str | None]) -> dict[str, list[LogFile]]:
    """Return the orders and customer files among the logs: tables with such a name and no event column."""
    among_tables = "table" in formats.values()
    sides: dict[str, list[LogFile]] = {}
    for file, name in formats.items():
        section = next((key for key, named in _SIDE_FILES.items() if named.search(file.name.lower())), None)
        is_table = name == "table" or (name == "yoochoose" and among_tables)
        if is_table and not section and _PERHAPS_ORDERS.search(file.name.lower()):
            section = "orders" if {"order_id", "value"} <= set(guess_order_columns(sample_of(file), {})) else None
        if section and is_table and not has_events(sample_of(file)):
            sides.setdefault(section, []).append(file)
    return sides


def _table_settings(files: Sequence[LogFile]) -> dict[str, Any]:
    """Return the `columns` that a sample of the files have in common, and their `date_order`."""
    spread = files[:: 1 + len(files) // _FILES_SAMPLED]
    samples = [sample_of(file) for file in spread]
    guesses = [guess_log_columns(sample) for sample in samples]
    for file, sample, guess in zip(spread, samples, guesses, strict=True):
        check_sample(file.name, sample, guess)
    # Without an event column, purchases would count as page views. So it is kept, and reading reports any file that
    # lacks it.
    fullest = max(guesses, key=lambda guess: ("event" in guess, isinstance(guess.get("event"), list), len(guess)))
    columns = {key: name for key, name in fullest.items() if key == "event" or all(key in g for g in guesses)}
    times = (time for sample, guess in zip(samples, guesses, strict=True) for time in sample[guess["time"]])
    return {"date_order": proven_date_order(times), "columns": columns}
