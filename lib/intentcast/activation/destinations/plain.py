"""Plain CSV, for the company's own CRM."""

from pyspark.sql import functions as F

from intentcast.activation.destination import Cells, Destination
from intentcast.config.site import Export
from intentcast.models.rule import UNFITTED


def _ids(settings: Export) -> Cells:
    return {name: F.col(name) for name in ("visitor_id", "person_id", "user_id", "segment")}


def _cells(settings: Export) -> Cells:
    is_fitted = F.col("model") != UNFITTED
    return _ids(settings) | {
        "probability": F.when(is_fitted, F.col("probability").cast("decimal(7, 6)")),
        "reasons": F.array_join("reasons", "; "),
        "consent": F.when(F.col("consent"), "yes").when(~F.col("consent"), "no"),
        "expected_revenue": F.when(is_fitted, F.col("expected_revenue").try_cast("decimal(18, 2)")),
    }


DESTINATION = Destination("plain CSV", _cells, _ids, lambda site: True, is_ad_platform=False, by_score=True)
