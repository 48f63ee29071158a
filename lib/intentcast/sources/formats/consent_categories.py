"""Reads consent to advertising from the categories that a consent manager adds to Segment's and RudderStack's calls."""

from pyspark.sql import Column
from pyspark.sql import functions as F

CONSENT_FIELDS = """
    consent struct<categoryPreferences: map<string, string>>,
    consentManagement struct<allowedConsentIds: array<string>, deniedConsentIds: array<string>>
"""
"""The fields of a call's `context` that `advertising_consent` reads."""

# A site names its categories itself. C0004 is OneTrust's default for targeting cookies.
_ADVERTISING = r"(?i)advert|marketing|targeting|^ads?(?:$|[_ -])|^C0004$"


def advertising_consent(context: Column) -> Column:
    """Return false if any advertising category is refused, true if one is allowed, and null if none is named."""
    preferences, lists = context["consent"]["categoryPreferences"], context["consentManagement"]

    def answered(answer: str, listed: str) -> Column:
        stated = F.map_keys(F.map_filter(preferences, lambda _, value: F.lower(value) == answer))
        in_stated, in_listed = (
            F.exists(names, lambda name: name.rlike(_ADVERTISING)) for names in (stated, lists[listed])
        )
        return in_stated | in_listed

    return F.when(answered("false", "deniedConsentIds"), False).when(answered("true", "allowedConsentIds"), True)
