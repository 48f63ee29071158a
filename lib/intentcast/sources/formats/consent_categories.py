"""Reads consent to advertising from the categories that a consent manager adds to Segment's and RudderStack's calls."""

from pyspark.sql import Column
from pyspark.sql import functions as F

CONSENT_FIELDS = (
    "consent.categoryPreferences",
    "consentManagement.allowedConsentIds",
    "consentManagement.deniedConsentIds",
)
"""The fields of a call's `context` that `advertising_consent` reads, each as JSON text."""

# A site names its categories itself. C0004 is OneTrust's default for targeting cookies.
_ADVERTISING = r"(?i)advert|marketing|targeting|^ads?(?:$|[_ -])|^C0004$"


def advertising_consent(context: Column) -> Column:
    """Return false if any advertising category is refused, true if one is allowed, and null if none is named."""
    preferences = F.from_json(context["consent"]["categoryPreferences"], "map<string, string>")

    def answered(answer: str, listed: str) -> Column:
        stated = F.map_keys(F.map_filter(preferences, lambda _, value: F.lower(value) == answer))
        return _has_advertising(stated) | _has_advertising(
            F.from_json(context["consentManagement"][listed], "array<string>")
        )

    return F.when(answered("false", "deniedConsentIds"), False).when(answered("true", "allowedConsentIds"), True)


def _has_advertising(categories: Column) -> Column:
    return F.exists(categories, lambda name: name.rlike(_ADVERTISING))
