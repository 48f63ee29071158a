"""The networks, in pure Keras 3. Each is a function from named inputs to its last hidden layer."""

from collections.abc import Callable
from functools import partial

import keras

from intentcast.config.recipe import Recipe
from intentcast.models.encoding import Arrays, Encoding
from intentcast.models.networks.bilstm import bilstm
from intentcast.models.networks.bruun import bruun, logistic
from intentcast.models.networks.lstm import lstm

NETWORKS: dict[str, Callable[..., keras.KerasTensor]] = {
    "lstm": lstm,
    "logistic": logistic,
    "bruun": bruun,
    "bilstm_simple": partial(bilstm, depth=1),
    "bilstm_complex": partial(bilstm, depth=3),
}


def build(name: str, batch: Arrays, encoding: Encoding, recipe: Recipe) -> keras.Model:
    """A network that takes arrays shaped like `batch`, with any number of steps, and gives a logit `(batch, 1)`."""
    inputs = {
        key: keras.Input((None,) * (array.ndim - 2) + array.shape[-1:], dtype=str(array.dtype), name=key)
        for key, array in batch.items()
    }
    # Under mixed precision too, the loss needs a logit in full.
    logit = keras.layers.Dense(1, name="logit", dtype="float32")
    return keras.Model(inputs, logit(NETWORKS[name](inputs, encoding, recipe)))
