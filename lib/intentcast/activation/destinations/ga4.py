"""GA4's import of user data by client id, which reaches visitors who never logged in."""

from pyspark.sql import functions as F

from intentcast.activation.destination import Cells, Destination
from intentcast.config.site import Export


def _cells(settings: Export) -> Cells:
    stream = {"stream_id": F.lit(settings.ga4_stream_id)} if settings.ga4_stream_id else {}
    return {"client_id": F.col("visitor_id"), **stream, "segment": F.col("segment")}


def _removal(settings: Export) -> Cells:
    """Return cells that set the segment to "none", because GA4 keeps an imported value until it is overwritten."""
    return _cells(settings) | {"segment": F.lit("none")}


DESTINATION = Destination("GA4", _cells, _removal, lambda site: site.logs.format == "ga4")
