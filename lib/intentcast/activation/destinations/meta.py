"""A custom audience on Meta."""

from pyspark.sql import functions as F

from intentcast.activation.destination import Cells, Destination, hashed
from intentcast.config.site import Export


def _cells(settings: Export) -> Cells:
    return {"email": hashed(F.col("email")), "phone": hashed(F.replace("phone", F.lit("+"), F.lit("")))}


DESTINATION = Destination("Meta", _cells, _cells, lambda site: site.customers is not None, by_contact=True, fewest=100)
