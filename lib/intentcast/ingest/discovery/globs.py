"""Finds paths that tell logs, orders and customers apart in one folder, also for the files that come later."""

import calendar
import glob
import os.path
import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from intentcast.errors import UserError, listing
from intentcast.sources.files import LogFile, list_files

_DATE_WORDS = {name.lower() for name in (*calendar.month_name, *calendar.month_abbr, *calendar.day_name)}


def path_of_logs(logs: Sequence[LogFile], others: Collection[LogFile], warehouse: str) -> str | None:
    """Return a glob by the word that starts the names of several logs, or None if they have no such word."""
    word = re.match(r"([^\W\d_]+)[-_ /]", os.path.commonprefix([file.name for file in logs]))  # noqa: RUF071
    if len(logs) < 2 or not word or word[1].lower() in _DATE_WORDS:
        return None
    return _first_that_fits([f"{glob.escape(word[0])}*"], logs, others, warehouse)


def path_of(chosen: Sequence[LogFile], others: Collection[LogFile], warehouse: str, word: str | None = None) -> str:
    """Return a glob that matches the `chosen` files and no `others`, if possible by the `word` in their names."""
    start = glob.escape(re.sub(r"[\d.].*", "", os.path.commonprefix([file.name for file in chosen])))  # noqa: RUF071
    by_word = [f"{word}*", f"*{word}*"] if word else []
    if found := _first_that_fits([*by_word, f"{start}*", f"{start}[0-9]*"], chosen, others, warehouse):
        return found
    if len(chosen) == 1:
        return _folder(chosen[0]) + chosen[0].name
    raise UserError(
        f"No glob matches {listing([file.name for file in chosen], 3)} without the other files.\n"
        "Give the logs, the orders and the customers a folder each."
    )


def _first_that_fits(
    patterns: Sequence[str], chosen: Sequence[LogFile], others: Collection[LogFile], warehouse: str
) -> str | None:
    suffix = glob.escape(PurePosixPath(chosen[0].name).suffix)
    wanted, unwanted = ({file.uri for file in files} for files in (chosen, others))
    for path in (glob.escape(_folder(chosen[0])) + pattern + end for pattern in patterns for end in (suffix, "")):
        try:
            taken = {file.uri for file in list_files(path, outside=warehouse)}
        except UserError:
            continue
        if wanted <= taken and not taken & unwanted:
            return path
    return None


def _folder(file: LogFile) -> str:
    return file.uri.removesuffix(file.name).removeprefix("file://")
