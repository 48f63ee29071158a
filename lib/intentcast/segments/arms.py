"""Assigns people to the target arm or the control arm (the holdout), so that a campaign's lift can be measured."""

from hashlib import sha256

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.config.segments import Segments

TARGET, CONTROL = "target", "control"


def arm(person_id: Column, settings: Segments) -> Column:
    """Return a person's arm from the SHA-256 of `<salt>:<person_id>`, which any other system can reproduce."""
    digest = F.sha2(F.concat(F.lit(f"{settings.salt}:"), person_id), 256)
    draw = F.conv(F.substring(digest, 1, 8), 16, 10).cast("long") / 2**32
    return F.when(draw < settings.control_percent / 100, CONTROL).otherwise(TARGET)


def split_of(settings: Segments) -> str:
    """Return an id for the arm assignment. Nights with different assignments cannot be pooled."""
    return f"{settings.control_percent:g}%-{sha256(settings.salt.encode()).hexdigest()[:8]}"
