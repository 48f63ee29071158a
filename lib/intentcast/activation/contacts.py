"""Normalises the contact details of a customer table to the form that ad platforms hash."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial

import phonenumbers
import pyarrow as pa
import pycountry
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.sources.consent import consent_of

HASH = "^[0-9a-f]{64}$"
_FIVE_DIGIT_ZIPS = ("US", "DE", "FR", "ES", "IT", "FI", "MX")


def normalised(contacts: DataFrame, phone_country: str | None) -> DataFrame:
    """Normalise the result of `read_contacts`. Invalid values become null, and `consent` becomes a boolean."""
    tidied = contacts.withColumns(
        {"consent": consent_of(F.col("consent")), "email": address(F.col("email"))}
        | {name: F.lower(name) for name in ("first_name", "last_name", "country")}
        | {"phone": _without_spreadsheet_marks(F.lower("phone")), "zip": _without_spreadsheet_marks(F.col("zip"))}
    )
    coded = tidied.mapInArrow(partial(_with_codes, phone_country and phone_country.upper()), tidied.schema)
    # A spreadsheet drops leading zeros.
    lost_zeros = F.col("country").isin(*_FIVE_DIGIT_ZIPS) & F.col("zip").rlike(r"^\d{3,4}$")
    return coded.withColumn("zip", F.when(lost_zeros, F.lpad("zip", 5, "0")).otherwise(F.col("zip")))


def _without_spreadsheet_marks(digits: Column) -> Column:
    """Undo the leading apostrophe that Shopify and spreadsheets add to digits, and the `.0` that pandas adds."""
    return F.nullif(F.regexp_replace(digits, r"^'|(?<=^\d{1,20})\.0$", ""), F.lit(""))


def address(email: Column) -> Column:
    """Return the bare e-mail address in lower case, or its hash if already hashed. Anything else gives null."""
    bare = F.regexp_replace(F.lower(email), r"^mailto:|^.*<(?=[^<>]+>$)|>$", "")
    return F.when(bare.rlike(rf"^[^\s@,;]+@[^\s@,;]+\.[^\s@,;]+$|{HASH}"), bare)


def mailbox(email: Column) -> Column:
    """Return the address without dots and a +suffix if it is Gmail's, which is how Google hashes it."""
    name, host = F.substring_index(email, "@", 1), F.substring_index(email, "@", -1)
    plain = F.concat(F.regexp_replace(name, r"\+.*|\.", ""), F.lit("@"), host)
    return F.when(host.isin("gmail.com", "googlemail.com"), plain).otherwise(email)


def _with_codes(phone_country: str | None, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Convert countries to ISO codes and phone numbers to E.164, row by row, as `phonenumbers` requires."""
    for batch in batches:
        named = batch["country"].to_pylist()
        countries = list(map(_country_code, named))
        # A country that is given but not recognised must not default to the site's own.
        regions = [code if name else phone_country for name, code in zip(named, countries, strict=True)]
        for column, texts in (("country", countries), ("phone", map(e164, batch["phone"].to_pylist(), regions))):
            batch = batch.set_column(batch.schema.get_field_index(column), column, pa.array(texts, pa.string()))
        yield batch


@lru_cache(maxsize=4096)
def _country_code(name: str | None) -> str | None:
    try:
        return name and pycountry.countries.lookup("gb" if name == "uk" else name).alpha_2
    except LookupError:
        return None


def e164(text: str | None, country: str | None) -> str | None:
    """Return the number in E.164, or None if it is incomplete, or national with an unknown `country`."""
    if text is None or re.match(HASH, text):
        return text
    # A spreadsheet has rounded away the last digits of 4.91512e+11.
    if re.search(r"\de\+?\d", text):
        return None
    text = re.sub(r"^(\d+)\.0$", r"\1", text if country else re.sub("^00", "+", text))
    try:
        number = phonenumbers.parse(text, country)
    except phonenumbers.NumberParseException:
        return None
    # Without a plus, the country is a guess, so the number must be one that exists there.
    is_whole = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    if not is_whole or not ("+" in text or phonenumbers.is_valid_number(number)):
        return None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
