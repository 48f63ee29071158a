"""Google Ads Customer Match."""

from pyspark.sql import functions as F

from intentcast.activation.contacts import mailbox
from intentcast.activation.destination import Cells, Destination, hashed
from intentcast.config.site import Export


def _cells(settings: Export) -> Cells:
    # Google matches a postal address only if all four fields are present.
    address = {
        "First Name": hashed(F.col("first_name")),
        "Last Name": hashed(F.col("last_name")),
        "Country": F.col("country"),
        "Zip": F.col("zip"),
    }
    is_whole = F.concat("first_name", "last_name", "country", "zip").isNotNull()
    return {
        "Email": hashed(mailbox(F.col("email"))),
        "Phone": hashed(F.col("phone")),
        **{name: F.when(is_whole, cell) for name, cell in address.items()},
    }


DESTINATION = Destination(
    "Google Customer Match", _cells, _cells, lambda site: site.customers is not None, by_contact=True
)
