import pytest
from pyspark.sql import functions as F

from intentcast.features.sampling import CutSample
from tests.rows import day


def test_a_sample_keeps_every_buyer_and_each_days_total_weight(spark):
    everyone = spark.range(100_000).select(
        F.col("id").cast("string").alias("person_id"),
        F.explode(F.lit([day("03-01"), day("03-03")])).alias("day"),
        (F.col("id") % 20 == 1).alias("active"),
        (F.col("id") % 100 == 0).alias("label"),
    )

    sample = CutSample({day("03-01"): 1.0, day("03-03"): 0.25}, 0.1).of(everyone).toArrow().to_pandas()

    small, large = (rows for _, rows in sample.groupby("day"))
    assert (small.label.sum(), large.label.sum(), set(sample.weight[sample.label])) == (1000, 1000, {1})
    assert (small.active.sum(), large.active.sum()) == (5000, pytest.approx(1250, rel=0.1))
    assert (set(small.weight), set(large.weight)) == ({1, 10}, {1, 4, 40})
    assert (small.weight.sum(), large.weight.sum()) == pytest.approx((100_000, 100_000), rel=0.05)
