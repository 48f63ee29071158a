"""Who is held back, so that a campaign's effect can be measured."""

from hashlib import sha256

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.config.segments import Segments

TARGET, CONTROL = "target", "control"


def arm(person_id: Column, settings: Segments) -> Column:
    """SHA-256, so that any other system can work out a person's arm too."""
    digest = F.sha2(F.concat(F.lit(f"{settings.salt}:"), person_id), 256)
    draw = F.conv(F.substring(digest, 1, 8), 16, 10).cast("long") / 2**32
    return F.when(draw < settings.control_percent / 100, CONTROL).otherwise(TARGET)


def split_of(settings: Segments) -> str:
    """Names the way that people were dealt into arms. Nights that were dealt otherwise cannot be pooled."""
    return f"{settings.control_percent:g}%-{sha256(settings.salt.encode()).hexdigest()[:8]}"
