"""Parses the consent values of logs and customer tables."""

from pyspark.sql import Column
from pyspark.sql import functions as F

_YES = ("yes", "y", "true", "t", "1", "1.0", "granted", "optin", "optedin", "ja", "wahr", "oui", "vrai", "sí", "si")
_NO = (
    "no",
    "n",
    "false",
    "f",
    "0",
    "0.0",
    "denied",
    "optout",
    "optedout",
    "withdrawn",
    "revoked",
    "refused",
    "declined",
    "unsubscribed",
    "nein",
    "falsch",
    "non",
    "faux",
)


def consent_of(text: Column) -> Column:
    """Return true for a word that means yes, false for one that means no, and null for anything else."""
    word = F.regexp_replace(F.lower(text), r"[\s\u00a0_]|(?<=[a-z])-", "")
    return F.when(word.isin(*_YES), True).when(word.isin(*_NO), False)
