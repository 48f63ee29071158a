"""Patterns for e-mail addresses, phone numbers and passwords, which must stay out of tables and messages."""

import re

# These patterns must work in both Python and Java. In a URL, punctuation may be percent-encoded once or twice.
_PART = r"[^\s/@.=?&;:,\"<>()]{1,63}"
_AT = r"(?:[@\uff20]|%(?:25)?40|%ef%bc%a0)"
_TOP_DOMAIN = r"(?:xn--[a-z0-9-]{2,59}|[a-z]{2,24}|[^\x00-\x7f]{2,24}|(?:%[89a-f][0-9a-f]){4,72})"
EMAIL = (
    rf"(?i:[^\s/@=?&;:,\"<>()]{{1,64}}{_AT}(?:{_PART}(?:\.|%2e)){{1,8}}"
    rf"(?!(?:html?|php|aspx?|js|css|png|jpe?g|gif|webp|svg)\b){_TOP_DOMAIN})"
)
_GAP, _JOINT = r"(?:[-. ()]|%2[089]){0,3}", r"(?:[-. ]|%20)"
_START = r"(?:(?<![\w.-])|(?<=tel)|(?<=tel-)|(?<=phone)|(?<=phone-))"
PHONE = (
    rf"(?i:{_START}(?:(?:\+|%(?:25)?2b)[1-9](?:{_GAP}\d){{7,14}}(?!\d)"
    rf"|(?:1{_JOINT})?(?:\([2-9]\d\d\){_JOINT}?|[2-9]\d\d{_JOINT})[2-9]\d\d{_JOINT}\d{{4}}(?![\w-])))"
)
CONTACT = f"{EMAIL}|{PHONE}"


def without_passwords(text: str) -> str:
    """Return `text` with the credentials removed from every URI in it.

    A URI may hold a password before its host, or a token in its query or, for Spark Connect, after a semicolon.
    """
    return re.sub(r'(://[^\s"?;]*)[?;][^\s"]*', r"\1", re.sub(r'://[^\s"/]*@', "://", text))
