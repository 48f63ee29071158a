"""The networks, in pure Keras 3. Each is a function from named inputs to its last hidden layer."""

from collections.abc import Callable

import keras

from intentcast.config.recipe import Recipe
from intentcast.models.encoding import Arrays, Encoding
from intentcast.models.networks.lstm import lstm
from intentcast.models.published import published

NETWORKS: dict[str, Callable[..., keras.KerasTensor]] = {"lstm": lstm}


def build(name: str, batch: Arrays, encoding: Encoding, recipe: Recipe) -> keras.Model:
    """Return the network `name`. It takes arrays shaped like `batch`, of any length, and gives logits `(batch, 1)`."""
    inputs = {
        key: keras.Input((None,) * (array.ndim - 2) + array.shape[-1:], dtype=str(array.dtype), name=key)
        for key, array in batch.items()
    }
    # The loss needs a float32 logit, even under mixed precision.
    logit = keras.layers.Dense(1, name="logit", dtype="float32")
    network = NETWORKS.get(name) or published("networks")[name]
    return keras.Model(inputs, logit(network(inputs, encoding, recipe)))
