"""The errors that a user can fix. Commands print them without a traceback and exit 2."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from intentcast.sensitive import CONTACT, without_passwords


class UserError(Exception):
    """The message names the cause and then the fix."""

    def __init__(self, message: str) -> None:
        # A message may quote a file's first row, and is kept in `runs`.
        super().__init__(re.sub(CONTACT, "(hidden)", without_passwords(message)))


class TooLittleData(UserError):
    """The logs are sound, but do not yet hold enough to train a network."""


class RetrainingNeeded(UserError):
    """`monitor` ran through, and what it found should alert someone."""


def listing(names: Iterable[object], most: int = 20) -> str:
    """Join names for a message, without letting a long list or a long name swamp it."""
    shown = [str(name)[:80] for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that `word` was most likely meant to be."""
    by_lower = {choice.lower(): choice for choice in choices}
    return by_lower[get_close_matches(word.lower(), by_lower, n=1, cutoff=0)[0]]
