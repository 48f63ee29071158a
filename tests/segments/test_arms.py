from hashlib import sha256

import pytest
from pyspark.sql import functions as F

from intentcast.config.segments import Segments
from intentcast.segments.arms import arm
from tests.rows import rows_of


def test_a_tenth_are_control_by_the_hash_that_the_docs_give(spark):
    people = spark.range(20_000).select(F.col("id").cast("string").alias("person"))

    found = rows_of(people, "person", arm(F.col("person"), Segments(salt="pepper")))

    control = {person for person, one in found if one == "control"}
    assert control == {p for p, _ in found if int(sha256(f"pepper:{p}".encode()).hexdigest()[:8], 16) < 0.1 * 2**32}
    assert len(control) == pytest.approx(2000, abs=130)
