"""Keeps e-mail addresses, phone numbers and secret tokens out of the warehouse, wherever a log has them."""

from collections.abc import Iterable

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.sensitive import CONTACT, EMAIL, PHONE

# A fast prefilter that matches every text that the full patterns match. It fails at once on a letter or digit.
_MAY_HOLD_ONE = r"[-@\uff20%+. ](?:(?<=[@\uff20%])|(?<=\+)[1-9]|(?<=\d\d\d.)\d{4}(?!\d))"

# A token looks like a product id, so the rest of the path decides how random a path segment must look to be masked.
_SECRET_WORDS = (
    "reset|forgot|recover|recovery|passwords?|passwort|tokens?|verify|verification|confirm|confirmation|activate"
    "|activation|unsubscribe|optout|invite|invitations?|magic-?link|o?auth|login|signin|sso|sessions?|checkouts"
)
_SECRET_PAGE = rf"/(?:[a-z]++[-_])?(?:{_SECRET_WORDS})(?:[-_][a-z]++|password|email|account)?[/=]"
_PLAIN_WORD = r"(?:[a-z]{1,19}\d{0,2}|\d{1,15}|\d{1,4}[a-z]{1,2})"
_SHORT_TOKEN = rf"(?<=[/=])(?!{_PLAIN_WORD}(?:[-_.+]{_PLAIN_WORD}){{0,30}}(?:[/#]|$))[\w.~=+:%-]{{8,}}+(?=[/#]|$)"
_PRODUCT_PAGE = "(?<!/(?:p|products?|items?|details?|articles?|sku|category|navigation)/)"
_LONG_TOKEN = (
    rf"(?<=/){_PRODUCT_PAGE}(?:eyj[\w-]++\.[\w-]++\.[\w-]*+|\((?:[a-z]\(\w++\)){{1,4}}\)"
    r"|(?:\w{1,12}-)?(?=[a-z]*+\d++[a-z]++\d)[a-z0-9]{32,}+)(?=[/#]|$)"
)
# Without a country code, only the preceding word distinguishes a phone number from a barcode.
_CALL = "(?:call|callback|tel|phone|sms|whatsapp)[/:=-]"
_NATIONAL_PHONE = rf"(/{_CALL}|^tel:)0(?:(?:[-. ]|%20)?\d){{8,13}}(?!\d)"
_MAY_HOLD_A_SECRET = rf"{_SECRET_PAGE}|/(?:eyj|\(|(?:\w{{1,12}}-)?[a-z0-9]{{32}}|{_CALL}0)|^tel:0"


def private_id(text: Column) -> Column:
    """Replace an id that holds an e-mail address or phone number by its SHA-256, which still works as a join key."""
    return F.when(text.rlike(CONTACT), F.sha2(F.lower(text), 256)).otherwise(text)


def masked(text: Column) -> Column:
    """Return `text` with e-mail addresses replaced by "(email)" and phone numbers by "(phone)"."""
    return F.regexp_replace(F.regexp_replace(text, EMAIL, "(email)"), PHONE, "(phone)")


def masked_path(path: Column) -> Column:
    """Apply `masked` to a URL path, and also mask the token of a password reset, a login or an order."""
    text = F.regexp_replace(masked(path), _NATIONAL_PHONE, "$1(phone)")
    text = F.regexp_replace(text, _LONG_TOKEN, "(token)")
    return F.when(path.rlike(_SECRET_PAGE), F.regexp_replace(text, _SHORT_TOKEN, "(token)")).otherwise(text)


def may_hold_secrets(*paths: str) -> Column:
    """Return a fast prefilter that is false only if `masked_path` would mask no more in these columns than `masked`."""
    return F.concat_ws("\n", *paths).rlike(_MAY_HOLD_A_SECRET)


def may_hold_contacts(columns: Iterable[str]) -> Column:
    """Return a fast prefilter that is false only if `private_id` and `masked` would change none of these columns."""
    return F.concat_ws("\n", *columns).rlike(_MAY_HOLD_ONE)
