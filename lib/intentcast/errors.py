"""The errors that a user can fix. Commands print them without a traceback and exit 2."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from intentcast.sensitive import CONTACT, without_passwords


class UserError(Exception):
    """An error that the user can fix. The message names the cause and then the fix."""

    def __init__(self, message: str) -> None:
        # A message may quote a file's first row and is stored in `runs`, so contact details and passwords are masked.
        super().__init__(re.sub(CONTACT, "(hidden)", without_passwords(message)))


class TooLittleData(UserError):
    """The logs are valid, but do not yet hold enough data to train a model."""


def listing(names: Iterable[object], most: int = 20) -> str:
    """Join names for a message, without letting a long list or a long name swamp it."""
    shown = [str(name)[:80] for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def nearest(word: str, choices: Iterable[str]) -> str:
    """Return the choice that is most like `word`, however unlike it that is."""
    by_lower = {choice.lower(): choice for choice in choices}
    return by_lower[get_close_matches(word.lower(), by_lower, n=1, cutoff=0)[0]]


def suggestion(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Return a hint for an unknown `word`: a close match if there is one, or else the valid choices.

    `otherwise` replaces the list of choices where they are too many to show.
    """
    by_lower, word = {choice.lower(): choice for choice in choices}, word.lower()
    misspelt = get_close_matches(word, by_lower, n=1, cutoff=0.75)
    # A name that leaves out whole words, such as "gap" for "gap_minutes", also counts as a close match.
    shortened = [choice for choice in by_lower if _words(word) and _words(word) <= _words(choice)]
    if near := misspelt or shortened:
        return "Did you mean " + " or ".join(f'"{by_lower[choice]}"' for choice in near[:3]) + "?"
    return otherwise or (f"Choose from: {listing(by_lower.values(), 40)}." if by_lower else "There are none.")


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name))
