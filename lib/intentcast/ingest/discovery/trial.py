"""Tries guessed settings on the rows, and refuses those that make nonsense of them."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from intentcast.config.site import Site
from intentcast.errors import UserError, listing
from intentcast.ingest.discovery.guessing import TIME_OF_DAY, Sample, mostly
from intentcast.ingest.discovery.survey import Survey

_BY_HAND = 'write site.toml by hand, with format = "table" under [logs] and visitor and time under [logs.columns]'

_OBJECTS = re.compile(r"\[\s*\{")
_DATE_ALONE = re.compile(r"\w{1,4}[-/.]\w{1,3}[-/.]\w{1,4}$|\d{8}$")
# An id that is taken from an IP address would be stored as it is.
_NOT_VISITORS = {
    "dates": re.compile(r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:$|[T ]\d)"),
    "pages": re.compile(r"/[a-z0-9_./?=&%-]*$|https?://"),
    "user agents": re.compile(r"Mozilla/"),
    "IP addresses": re.compile(
        r"(?:\d{1,3}\.){3}\d{1,3}$|[0-9a-f:]*::[0-9a-f:.]*$|(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}$"
    ),
    "JSON": re.compile(r'\{"|\[["{]'),
}
# Assets, failed requests and visitors who refuse cookies are no faults: they can be most of a sound log.
_FAULTS = {
    "unreadable": "cannot be split into fields",
    "too_long": "are too long",
    "not_utf8": "are not UTF-8",
    "bad_time": "have no time that can be read",
    "future_time": "have a time in the future",
    "no_visitor": "have no visitor",
    "no_event": "have no event",
}
_FIXES = {
    "bad_time": "write site.toml by hand, with time_format beside the path, or another column as the time",
    "future_time": "check the clock of this machine, or write site.toml by hand with another column as the time",
    "no_visitor": "write site.toml by hand, with another column as the visitor",
    "no_event": "write site.toml by hand, with another column as the event, or a list of them",
}
_ROWS_TO_JUDGE_VISITORS = 200
_MOST_SHARED_IDS = 0.01


def check_sample(name: str, sample: Sample, guess: Mapping[str, Any]) -> None:
    """Raise unless the guessed columns hold a visitor and a time in the first rows of the file `name`."""
    if "time" not in guess and (lists := [column for column in sample if mostly(_OBJECTS, sample[column])]):
        path = "".join(f"[{json.dumps(part)}]" for part in str(lists[0]).split("."))
        raise UserError(
            f'Each row of {name} has a list in "{lists[0]}", and no time of its own.\n'
            "Flatten the list, so that each event is one row. For JSON Lines: "
            f"jq -c {shlex.quote(f'del(.{path}) + .{path}[]')}"
        )
    clocks = [column for column in sample if mostly(TIME_OF_DAY, sample[column])]
    if clocks and ("time" not in guess or mostly(_DATE_ALONE, sample[guess["time"]])):
        raise UserError(
            f'In {name}, the column "{clocks[0]}" holds times of day, and no column has both the date and the time.\n'
            'Export them as one column, such as "2025-03-14 10:00:00". '
            "If it is a server's log, name its format with --format."
        )
    if missing := [key for key in ("visitor", "time") if key not in guess]:
        raise UserError(
            f"No column of {name} looks like the {missing[0]}. It has: {listing(sample)}.\n"
            f'Call that column "{missing[0]}", or {_BY_HAND}.'
        )
    for kind, pattern in _NOT_VISITORS.items():
        if mostly(pattern, sample[guess["visitor"]]):
            raise UserError(
                f'The best guess at the visitor in {name} is the column "{guess["visitor"]}", but it holds {kind}.\n'
                f'Give the file a header that calls the right column "visitor", or {_BY_HAND}. '
                "If it is a server's log, name its format with --format."
            )


def check_survey(found: Survey, site: Site) -> None:
    """Raise if the settings reject most rows as faulty, or if a column without a name is no visitor."""
    columns = site.logs.columns.choices() if site.logs.columns else {}
    in_logs = Counter(found.rejected) - Counter(found.rejected_orders)
    _check_faults(in_logs, found.accepted, f'the logs, read as format = "{site.logs.format}"{_spelt(columns)}')
    if site.orders:
        # Guests' orders name nobody, and may well be most of them.
        of_orders = {reason: rows for reason, rows in found.rejected_orders.items() if reason != "no_visitor"}
        named = {key: [name] for key, name in site.orders.columns.model_dump(exclude_none=True).items()}
        _check_faults(of_orders, found.orders, f"the orders file, read{_spelt(named)}")
    if columns and isinstance(columns["visitor"][0], int) and (doubt := doubt_about_visitors(found)):
        raise UserError(
            f"The best guess at the visitor is column {columns['visitor'][0]}, counting from 0. {doubt}\n"
            f'Give the files a header that calls the right column "visitor", or {_BY_HAND}.'
        )


def _check_faults(rejected: Mapping[str, int], accepted: int, source: str) -> None:
    faults = Counter({reason: rows for reason, rows in rejected.items() if reason in _FAULTS})
    rows = accepted + sum(rejected.values())
    if 2 * faults.total() > rows:
        reason, count = faults.most_common(1)[0]
        fix = _FIXES.get(reason, "export the files again as UTF-8, with one event in each row")
        raise UserError(
            f"No settings were written: {count:,} of the {rows:,} rows {_FAULTS[reason]} ({reason}) in {source}.\n"
            f"Name the format with --format if that is wrong. Otherwise {fix}."
        )


def _spelt(columns: Mapping[str, Sequence[object]]) -> str:
    pairs = [
        f"{key} = {json.dumps(names if names[1:] else names[0], ensure_ascii=False)}" for key, names in columns.items()
    ]
    return f" with {listing(pairs)}" if pairs else ""


def doubt_about_visitors(found: Survey) -> str | None:
    """Return why the visitor ids look like something else, or None if they look right."""
    if found.accepted < _ROWS_TO_JUDGE_VISITORS:
        return None
    if found.visitors > 0.98 * found.accepted:
        return "Nearly every row has a visitor of its own, as with a row number."
    return "Every row has the same visitor." if found.visitors == 1 else None


def ids_are_shared(found: Survey) -> bool:
    """Return whether the event ids are a counter or the like, which would make different events duplicates."""
    return found.shared_ids > _MOST_SHARED_IDS * found.accepted
