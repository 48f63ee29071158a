"""The errors that a user can fix. Commands print them without a traceback and exit 2."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# Python and Java both run these. In a URL, the marks may be escaped once or twice.
_PART = r"[^\s/@.=?&;:,\"<>()]{1,63}"
EMAIL = (
    rf"(?i:[^\s/@=?&;:,\"<>()]{{1,64}}(?:@|%(?:25)?40)(?:{_PART}(?:\.|%2e)){{1,8}}"
    r"(?!(?:html?|php|aspx?|js|css|png|jpe?g|gif|webp|svg)\b)[a-z]{2,24})"
)
_GAP, _JOINT = r"(?:[-. ()]|%2[089]){0,3}", r"(?:[-. ]|%20)"
_START = r"(?:(?<![\w.-])|(?<=tel)|(?<=tel-)|(?<=phone)|(?<=phone-))"
PHONE = (
    rf"(?i:{_START}(?:(?:\+|%(?:25)?2b)[1-9](?:{_GAP}\d){{7,14}}(?!\d)"
    rf"|(?:1{_JOINT})?(?:\([2-9]\d\d\){_JOINT}?|[2-9]\d\d{_JOINT})[2-9]\d\d{_JOINT}\d{{4}}(?![\w-])))"
)
CONTACT = f"{EMAIL}|{PHONE}"


def without_passwords(text: str) -> str:
    """A URI may hold a password before its host, or a token in its query or, for Spark Connect, after a semicolon."""
    return re.sub(r'(://[^\s"?;]*)[?;][^\s"]*', r"\1", re.sub(r'://[^\s"/]*@', "://", text))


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
