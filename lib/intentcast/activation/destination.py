"""What the rest of the product needs to know about a place that audiences are sent to."""

from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.activation.contacts import HASH
from intentcast.config.site import Export, Site

Cells = dict[str, Column]
"""A file's header, and each cell from a member's ids and contact details."""


@dataclass(frozen=True)
class Destination:
    title: str
    cells: Callable[[Export], Cells]
    removal: Callable[[Export], Cells]
    """The row that takes someone off the list again."""
    suits: Callable[[Site], bool]
    """Whether a site that names no destinations gets this one."""
    by_contact: bool = False
    """A row is a customer, found by their contact details. Otherwise it is a device."""
    is_ad_platform: bool = True
    fewest: int = 0
    by_score: bool = False
    """The likeliest come first. An ad platform is not told who they are."""


def hashed(text: Column) -> Column:
    """A customer table may hold the hashes already."""
    return F.when(text.rlike(HASH), text).otherwise(F.sha2(text, 256))
