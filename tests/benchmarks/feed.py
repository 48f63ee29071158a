"""The feed beside Petastorm's `unbatch().batch()`, and an epoch through it beside one from memory.

python -m tests.benchmarks.feed FOLDER    times only the epochs, of prepared examples. It needs no Spark.
"""

import shutil
import sys
import time
from pathlib import Path

import keras
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from intentcast.cli.console import say
from intentcast.models.feed import Feed
from intentcast.training.dataset import dataset
from intentcast.training.devices import ON_TENSORFLOW, claim_gpus, described
from intentcast.training.fit_network import compiled
from intentcast.training.prepared import TRAIN, Prepared
from tests.benchmarks.measuring import Result, medians, seconds

EXAMPLES = 300_000


def prepare_blocks(work):
    """All of the usual shop's `session` examples, repeated to make an epoch that is long enough to time."""
    from pyspark.sql import functions as F

    from intentcast.config.recipe import Recipe
    from intentcast.schemas import Target
    from intentcast.storage.tables import EXAMPLES as TABLES
    from intentcast.storage.warehouse import Warehouse
    from intentcast.training.prepare import Pool, prepare
    from tests.benchmarks import sites

    examples = (
        Warehouse(sites.trained(work) / "warehouse").read(sites.spark(), TABLES[Target.SESSION]).dropna(subset="label")
    )
    copies = F.explode(F.sequence(F.lit(1), F.lit(-(-EXAMPLES // examples.count()))))
    examples = examples.withColumn("copy", copies).withColumn("person_id", F.concat("person_id", "copy")).drop("copy")
    shutil.rmtree(work / "blocks", ignore_errors=True)
    prepare(Pool(examples), Recipe(model="lstm", others_per_buyer=1000), ["page_view"], work / "blocks")
    return work / "blocks"


def write_rows(batches, folder):
    """The same examples as Petastorm's guide has them: a row each, in lists of one length."""
    steps, parts = max(batch["tokens"].shape[1] for batch in batches), {}
    for batch in batches:
        for name, array in batch.items():
            padded = np.pad(array, [(0, 0), (0, steps - array.shape[1]), (0, 0)]) if array.ndim == 3 else array
            parts.setdefault(name, []).append(padded.reshape(len(array), -1) if array.ndim > 1 else array)
    arrays = {name: np.concatenate(some) for name, some in parts.items() if name != "half"}
    columns = {
        name: array
        if array.ndim == 1
        else pa.ListArray.from_arrays(np.arange(len(array) + 1) * array.shape[1], array.ravel())
        for name, array in arrays.items()
    }
    pq.write_table(pa.table(columns), folder / "rows.parquet", row_group_size=10_000)
    return (folder / "rows.parquet").as_uri()


def feeds(folder, repeats):
    import fsspec
    import tensorflow as tf

    from intentcast.models.petastorm_bridge import batch_reader

    feed, size = Feed(folder / TRAIN, seed=1), Prepared.load(folder).recipe.batch_size
    batches = list(feed)
    url, inputs = write_rows(batches, folder), [name for name in batches[0] if batches[0][name].ndim > 1]
    expected = [
        sum(int(part(batch).sum()) for batch in batches) for part in (lambda b: b["weight"] > 0, lambda b: b["tokens"])
    ]

    def rate(data):
        """`tf.data` does the counting, so that no Python loop slows either side."""

        def add(sums, batch):
            return sums + tf.stack([tf.size(batch[0], tf.int64), tf.reduce_sum(tf.cast(batch[1], tf.int64))])

        sums = []
        took = seconds(lambda: sums.extend(data.reduce(tf.zeros(2, tf.int64), add).numpy()))
        assert sums == expected
        return expected[0] / took

    def ours():
        return rate(dataset(feed, inputs).take(len(feed)).map(lambda given, label, _: (label, given["tokens"])))

    def peer():
        reader = batch_reader()([url], filesystem=fsspec.filesystem("file"), workers_count=2, num_epochs=None)
        from petastorm.tf_utils import make_petastorm_dataset

        with reader:
            groups = make_petastorm_dataset(reader).take(pq.read_metadata(folder / "rows.parquet").num_row_groups)
            return rate(groups.unbatch().batch(size).prefetch(8).map(lambda rows: (rows.label, rows.tokens)))

    found = medians(repeats, warm_up=True, ours=ours, peer=peer)
    return Result("The feed, beside unbatch().batch()", found["ours"], found["peer"], "examples/s", 4, True)


def epochs(folder, repeats):
    prepared, feed = Prepared.load(folder), Feed(folder / TRAIN, seed=1)
    say(f"  Keras on {keras.backend.backend()}, {described(claim_gpus())}")
    in_memory = list(feed)
    model, examples = compiled("lstm", prepared, in_memory[0]), sum(len(batch["label"]) for batch in in_memory)
    if ON_TENSORFLOW:
        held = dataset(feed, model.input).take(len(feed)).cache()
        assert sum(len(label) for _, label, _ in held) == examples
        held = held.repeat().prefetch(8)
    else:
        held = dataset(in_memory, model.input)

    def rate(data):
        times = []
        clock = keras.callbacks.LambdaCallback(*[lambda *_: times.append(time.perf_counter())] * 2)
        model.fit(data, steps_per_epoch=len(feed), shuffle=False, verbose=0, callbacks=[clock])
        return examples / (times[1] - times[0])

    found = medians(repeats, warm_up=True, fed=lambda: rate(dataset(feed, model.input)), from_memory=lambda: rate(held))
    say(f"  Waiting for the feed: {max(0, 1 - found['fed'] / found['from_memory']):.0%} of an epoch")
    return Result("An epoch, beside one from memory", found["fed"], found["from_memory"], "examples/s", 0.9, True)


def measure(work, repeats):
    folder = prepare_blocks(work)
    return [feeds(folder, repeats), epochs(folder, repeats)]


if __name__ == "__main__":
    epochs(Path(sys.argv[1]), repeats=3)
