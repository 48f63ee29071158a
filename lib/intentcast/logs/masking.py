"""Keeps e-mail addresses and phone numbers out of the warehouse, wherever a log has them."""

from collections.abc import Iterable

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.sensitive import CONTACT, EMAIL, PHONE

# True of every text that the whole patterns match. It fails at once on a letter or digit, and so is far quicker.
_MAY_HOLD_ONE = r"[-@%+. ](?:(?<=[@%])|(?<=\+)[1-9]|(?<=\d\d\d.)\d{4}(?!\d))"


def private_id(text: Column) -> Column:
    """An id that holds an address or a number becomes its SHA-256, so it still joins logs, orders and customers."""
    return F.when(text.rlike(CONTACT), F.sha2(F.lower(text), 256)).otherwise(text)


def masked(text: Column) -> Column:
    return F.regexp_replace(F.regexp_replace(text, EMAIL, "(email)"), PHONE, "(phone)")


def may_hold_contacts(columns: Iterable[str]) -> Column:
    """False where `private_id` and `masked` would change none of these texts."""
    return F.concat_ws("\n", *columns).rlike(_MAY_HOLD_ONE)
