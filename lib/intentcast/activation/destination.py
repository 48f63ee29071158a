"""The interface that each export destination implements."""

from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.activation.contacts import HASH
from intentcast.config.site import Export, Site

Cells = dict[str, Column]
"""Maps each column of a file to the expression that computes it from a member's ids and contact details."""


@dataclass(frozen=True)
class Destination:
    """A platform's file format and requirements. `fewest` is the smallest list that it accepts."""

    title: str
    cells: Callable[[Export], Cells]
    removal: Callable[[Export], Cells]
    """Returns the cells of the row that removes someone from the list."""
    suits: Callable[[Site], bool]
    """Returns whether a site that names no destinations gets this one by default."""
    by_contact: bool = False
    """Whether a row is a customer who is matched by contact details. Otherwise it is a device."""
    is_ad_platform: bool = True
    fewest: int = 0
    by_score: bool = False
    """Whether rows are in the segment's ranking. Files for ad platforms are not, so they reveal no ranking."""


def hashed(text: Column) -> Column:
    """Return the SHA-256 of `text`, unless it is a hash already."""
    return F.when(text.rlike(HASH), text).otherwise(F.sha2(text, 256))
