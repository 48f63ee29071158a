"""Normalises pages. A page is a lower-case path with any hash route, or the name of an app's screen.

The host is dropped, and so is the query string, which can hold e-mail addresses and tokens.
"""

import re
import unicodedata
from collections.abc import Collection
from urllib.parse import unquote

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.errors import UserError

# These patterns must work in Python and Java. A route starts with "#/" or "#!". Any other fragment is an anchor.
_URL = r"(?s)^(?:(?:[a-z][a-z0-9+.-]*:)?//[^/?#]*)?([^?#]*)([^#]*)(#(?:!/?+|/)[^?#]+)?(.*)"
# Parameters that are not where a query belongs: `;jsessionid=`, and a query whose "?" was lost or escaped.
_STRAY_PARAMETERS = r"[;&%](?:(?<=;)[\w.-]++=[^/#]*|(?:(?<=&)|(?<=%)(?:25)?(?:3f|26))[\w.-]++(?:=|%(?:25)?3d)[^#]*)"


def page_of(url: Column) -> Column:
    """Return the page that a URL, a path or a screen's name stands for."""
    page = F.regexp_replace(F.regexp_replace(F.lower(url), _URL, "$1$3"), _STRAY_PARAMETERS, "")
    # Inside a branch of `when`, the patterns would be matched a second time.
    return F.concat(F.when(F.left(page, F.lit(1)).isin("", "#"), "/").otherwise(""), page)


def page_name(url: str) -> str:
    """Normalise a page from the settings as `page_of` does. Raise if that drops a part that distinguishes pages."""
    path, query, route, rest = re.findall(_URL, url.strip().lower())[0]
    page = re.sub(_STRAY_PARAMETERS, "", path + route)
    if page != path + route or (query + rest).strip("?#!/*"):
        raise UserError(
            f'The page "{path}{query}{route}{rest}" in site.toml cannot be told from "{page or "/"}": '
            "pages are stored without their query or anchor.\n"
            "Name the page without it, or name an event that only those visitors send under events."
        )
    return page if path else f"/{page}"


def is_among_pages(page: Column, patterns: Collection[str]) -> Column:
    """Return whether a stored page is one of those that the settings name. In a pattern, `*` stands for anything."""
    return F.coalesce(page.rlike(pages_pattern(patterns)), F.lit(False)) if patterns else F.lit(False)


def pages_pattern(patterns: Collection[str]) -> str:
    """Return a regular expression, for Java and for Arrow, that matches the stored pages that these patterns name."""
    choices = "|".join(_expression(page_name(pattern)) for pattern in patterns)
    return rf"(?s)^(?:{choices})\z"


def _expression(pattern: str) -> str:
    """Return a regular expression for every encoding of the pattern, so that no stored page has to be decoded."""
    try:
        parts = [unquote(part, errors="strict") for part in pattern.split("*")]
    except UnicodeDecodeError:
        parts = pattern.split("*")
    expression = ".*".join("".join(map(_any_spelling, unicodedata.normalize("NFC", part))) for part in parts)
    # A page also matches with any route, since some shops put a size there. Not so "/", whose routes are the whole
    # site.
    return expression if "#" in pattern or pattern == "/" else f"{expression}(?:#.*)?"


def _any_spelling(character: str) -> str:
    """Return a pattern for a character, plain or percent-encoded, with its accent composed or decomposed."""
    if character.isascii() and character.isalnum():
        return character.lower()
    # Pages are lower-cased while still percent-encoded, so an encoded capital stays a capital.
    cases = {character.lower(), character.upper() if len(character.upper()) == 1 else character}
    forms = {unicodedata.normalize(form, case) for form in ("NFC", "NFD") for case in cases}
    spellings = {form.lower() for form in forms} | {"".join(map(_encoded, form)).lower() for form in forms}
    return f"(?:{'|'.join(map(re.escape, sorted(spellings)))})"


def _encoded(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    return "".join(f"%{byte:02x}" for byte in character.encode())
