"""Turns a `Feed` into the endless dataset that Keras fits on."""

from collections.abc import Collection, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np

from intentcast.models.encoding import Arrays
from intentcast.models.feed import Feed
from intentcast.training.devices import ON_TENSORFLOW

_BLOCKS_AT_ONCE = 32


def dataset(feed: Feed, inputs: Collection[str], devices: int = 1) -> Any:
    """Return an endless dataset of `(inputs, labels, weights)`, with batches that divide evenly among `devices`."""

    def as_fitted(batch: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
        return {name: batch[name] for name in inputs}, batch["label"][:, None], batch["weight"]

    if not ON_TENSORFLOW:
        return (as_fitted(batch) for _ in repeat(None) for batch in feed)
    import tensorflow as tf

    # Each call from `tf.data` into Python costs a tenth of a training step. So blocks cross over many at a time,
    # still packed, and are unpacked in the graph.
    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        blocks = feed.blocks()
        while chunk := list(islice(blocks, _BLOCKS_AT_ONCE)):
            yield np.array([one.examples for one in chunk], np.int32), np.array([one.content for one in chunk], object)

    like = next(iter(feed))
    signature = (tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.string))
    return (
        tf.data.Dataset.from_generator(chunks, output_signature=signature)
        .repeat()
        .prefetch(2)
        .unbatch()
        .map(lambda examples, content: as_fitted(_divisible(_unpacked(examples, content, like), devices)))
        .prefetch(8)
    )


def _unpacked(examples: Any, content: Any, like: Arrays) -> dict[str, Any]:
    """Do `blocks.unpack` in TensorFlow. The number of steps is derived from the block's size in bytes."""
    import tensorflow as tf

    each_example = np.array([0 if array.ndim == 3 else array[0].nbytes for array in like.values()], np.int32)
    each_step = np.array([array[0, 0].nbytes if array.ndim == 3 else 0 for array in like.values()], np.int32)
    steps = (tf.strings.length(content) // examples - int(each_example.sum())) // max(1, int(each_step.sum()))
    sizes = examples * (each_example + steps * each_step)
    parts = tf.unstack(tf.strings.substr(content, tf.cumsum(sizes, exclusive=True), sizes), len(like))
    leading = {1: [examples], 2: [examples], 3: [examples, steps]}
    return {
        name: tf.reshape(tf.io.decode_raw(part, array.dtype), [*leading[array.ndim], *array.shape[1:][-1:]])
        for part, (name, array) in zip(parts, like.items(), strict=True)
    }


def _divisible(batch: dict[str, Any], devices: int) -> dict[str, Any]:
    """Pad a batch with zero-weight copies to a multiple of `devices`. Keras fails if the devices' shards differ."""
    if devices < 2:
        return batch
    import tensorflow as tf

    size = tf.size(batch["label"])
    rows = tf.range(size + -size % devices)
    filled = {name: tf.gather(array, rows % size) for name, array in batch.items()}
    return filled | {"weight": filled["weight"] * tf.cast(rows < size, tf.float32)}
