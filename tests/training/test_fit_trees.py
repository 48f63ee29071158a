import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from intentcast.models.blocks import pack
from intentcast.models.feed import Feed
from intentcast.models.kinds import TREE_INPUTS
from intentcast.models.predictor import Trees
from intentcast.training.fit_trees import binned


def test_streaming_the_examples_grows_the_same_trees_as_holding_them(tmp_path):
    dice, batches = np.random.default_rng(0), []
    for size in dice.integers(1, 400, 60):
        batch = {name: dice.normal(size=(size, 2)).astype(np.float32) for name in TREE_INPUTS}
        label = batch["numbers"][:, 0] + dice.normal(size=size) > 1
        batches.append(batch | {"label": label.astype(np.float32), "weight": dice.uniform(1, 3, size)})
    pq.write_table(pa.Table.from_batches([pack(batches)]), tmp_path / "blocks.parquet", row_group_size=7)
    in_order = list(Feed(tmp_path, seed=1))
    labels, weights = (np.concatenate([batch[name] for batch in in_order]) for name in ("label", "weight"))
    columns = np.vstack([Trees.columns(batch) for batch in in_order])
    settings = {"objective": "binary", "deterministic": True, "verbose": -1}
    first = sum(len(batch["label"]) for batch in in_order[:10])
    held = lightgbm.Dataset(columns, labels, lightgbm.Dataset(columns[:first], params=settings), weights)

    ours, theirs = (
        lightgbm.train(settings, rows, 5) for rows in (binned(Feed(tmp_path, seed=1), settings, first), held)
    )

    assert ours.dump_model()["tree_info"] == theirs.dump_model()["tree_info"]
    assert ours.dump_model()["tree_info"][0]["tree_structure"]["internal_count"] == len(labels)
    assert ours.feature_importance("gain").argmax() == 0
