"""Contact details, from how a customer table spells them to the one spelling that is hashed."""

import re
from collections.abc import Iterator
from functools import partial

import phonenumbers
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.logs.consent import consent_of

_HASH = "^[0-9a-f]{64}$"
_FIVE_DIGIT_ZIPS = ("US", "DE", "FR", "ES", "IT", "FI", "MX")


def normalised(contacts: DataFrame, phone_country: str | None) -> DataFrame:
    """Of `read_contacts`. What cannot be used becomes null, and `consent` becomes true, false or null."""
    email = F.regexp_replace(F.lower("email"), r"^mailto:|^.*<(?=[^<>]+>$)|>$", "")
    code = F.when(F.upper("country") == "UK", "GB").otherwise(F.upper("country"))
    country = F.when(code.isin(*sorted(phonenumbers.SUPPORTED_REGIONS)), code)
    # A spreadsheet drops the zeros that a number begins with.
    lost_zeros = country.isin(*_FIVE_DIGIT_ZIPS) & F.col("zip").rlike(r"^\d{3,4}$")
    tidied = contacts.select(
        "user_id",
        consent_of(F.col("consent")).alias("consent"),
        F.when(email.rlike(rf"^[^\s@,;]+@[^\s@,;]+\.[^\s@,;]+$|{_HASH}"), email).alias("email"),
        F.lower("phone").alias("phone"),
        *(F.lower(name).alias(name) for name in ("first_name", "last_name")),
        country.alias("country"),
        F.when(lost_zeros, F.lpad("zip", 5, "0")).otherwise(F.col("zip")).alias("zip"),
    )
    return tidied.mapInArrow(partial(_with_e164, phone_country and phone_country.upper()), tidied.schema)


def mailbox(email: Column) -> Column:
    """Gmail ignores dots and a +suffix, and Google hashes its addresses without them."""
    name, host = F.substring_index(email, "@", 1), F.substring_index(email, "@", -1)
    plain = F.concat(F.regexp_replace(name, r"\+.*|\.", ""), F.lit("@"), host)
    return F.when(host.isin("gmail.com", "googlemail.com"), plain).otherwise(email)


def _with_e164(phone_country: str | None, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    # The plans of 245 countries are in this library alone, and it takes one number at a time.
    for batch in batches:
        countries = pc.fill_null(batch["country"], phone_country or "").to_pylist()
        numbers = pa.array(map(e164, batch["phone"].to_pylist(), countries), pa.string())
        yield batch.set_column(batch.schema.get_field_index("phone"), batch.schema.field("phone"), numbers)


def e164(text: str | None, country: str) -> str | None:
    """None for what is no whole number, and for a national one whose country is not known."""
    if text is None or re.match(_HASH, text):
        return text
    # A spreadsheet has rounded away the last digits of 4.91512e+11.
    if re.search(r"\de\+?\d", text):
        return None
    text = re.sub(r"^(\d+)\.0$", r"\1", text if country else re.sub("^00", "+", text))
    try:
        number = phonenumbers.parse(text, country or None)
    except phonenumbers.NumberParseException:
        return None
    # Without a plus, the country is a guess, so the number must be one that exists there.
    is_whole = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    if not is_whole or not ("+" in text or phonenumbers.is_valid_number(number)):
        return None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
