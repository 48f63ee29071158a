"""Plain CSV, for the company's own CRM."""

from pyspark.sql import functions as F

from intentcast.activation.destination import Cells, Destination
from intentcast.config.site import Export
from intentcast.models.rule import UNFITTED


def _ids(settings: Export) -> Cells:
    return {name: F.col(name) for name in ("visitor_id", "person_id", "user_id", "segment")}


def _cells(settings: Export) -> Cells:
    probability = F.when(F.col("model") != UNFITTED, F.col("probability").cast("decimal(7, 6)"))
    consent = F.when(F.col("consent"), "yes").when(~F.col("consent"), "no")
    return _ids(settings) | {"probability": probability, "reasons": F.array_join("reasons", "; "), "consent": consent}


DESTINATION = Destination("plain CSV", _cells, _ids, lambda site: True, is_ad_platform=False, by_score=True)
