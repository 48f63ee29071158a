import numpy as np
import pyarrow as pa
import pytest

from intentcast.features.kernel.clock import day_numbers
from intentcast.features.kernel.sampling import CutSample
from tests.rows import day


def test_a_sample_keeps_every_buyer_and_each_days_total_weight():
    shares, person = {day("03-01"): 1.0, day("03-03"): 0.25}, np.repeat(np.arange(100_000), 2)
    everyone = pa.table(
        {"history": person, "day": np.tile(day_numbers(shares), 100_000)}
        | {"active": person % 20 == 1, "label": person % 100 == 0}
    )
    keys = np.random.default_rng(0).integers(-(2**63), 2**63, 100_000)

    sample = CutSample(shares, 0.1).of(everyone, keys).to_pandas()

    small, large = (rows for _, rows in sample.groupby("day"))
    assert (small.label.sum(), large.label.sum(), set(sample.weight[sample.label])) == (1000, 1000, {1})
    assert (small.active.sum(), large.active.sum()) == (5000, pytest.approx(1250, rel=0.1))
    assert (set(small.weight), set(large.weight)) == ({1, 10}, {1, 4, 40})
    assert (small.weight.sum(), large.weight.sum()) == pytest.approx((100_000, 100_000), rel=0.05)
