import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from intentcast.models.blocks import pack
from intentcast.models.feed import Feed
from intentcast.training.dataset import dataset


def batch(examples, steps):
    dice = np.random.default_rng(examples)
    return {
        "tokens": dice.integers(9, size=(examples, steps, 3), dtype=np.int32),
        "traits": dice.integers(2, size=(examples, 5), dtype=np.uint8),
        "times": dice.random((examples, steps, 2), np.float32),
        "label": np.ones(examples, np.float32),
        "weight": dice.random(examples, np.float32),
        "half": np.zeros(examples, np.float32),
    }


@pytest.mark.parametrize("inputs", [("tokens", "traits", "times"), ("traits",)])
def test_tensorflow_gets_the_very_arrays_that_were_packed_on_every_pass(tmp_path, inputs):
    names = (*inputs, "label", "weight", "half")
    batches = [{name: batch(1 + n, 1 + n % 7)[name] for name in names} for n in range(40)]
    pq.write_table(pa.table(pack(batches)), tmp_path / "blocks.parquet", row_group_size=9)

    found = list(dataset(Feed(tmp_path), inputs).take(80).as_numpy_iterator())

    np.testing.assert_equal(found, [({n: b[n] for n in inputs}, b["label"][:, None], b["weight"]) for b in batches * 2])


def test_a_batch_is_filled_up_for_several_devices_with_rows_that_weigh_nothing(tmp_path):
    one = batch(5, 2)
    pq.write_table(pa.table(pack([one])), tmp_path / "blocks.parquet")

    given, _, weight = next(dataset(Feed(tmp_path), ["tokens"], devices=4).as_numpy_iterator())

    assert given["tokens"].shape == (8, 2, 3)
    assert weight.tolist() == [*one["weight"].tolist(), 0, 0, 0]
