"""Fits one network: Petastorm feeds `tf.data`, which feeds Keras."""

import time
from collections.abc import Callable, Sequence

import keras
import numpy as np
from scipy.special import logit

from intentcast.models.encoding import Arrays
from intentcast.models.feed import Feed
from intentcast.models.kinds import LSTM_INPUTS
from intentcast.models.networks import build
from intentcast.models.predictor import Network
from intentcast.training.dataset import dataset
from intentcast.training.devices import ON_TENSORFLOW, described, mirrored, wants_mixed_precision
from intentcast.training.prepared import Prepared

_DEFAULT_NETWORK = "lstm"


def fit_network(
    name: str,
    prepared: Prepared,
    train: Feed,
    validation: Feed,
    progress: Callable[[str], None],
    devices: Sequence[str],
) -> tuple[Network, dict[str, list[float]]]:
    """Return the network `name` at its best epoch, and each epoch's loss, validation loss and seconds."""
    recipe, device, began, batch = prepared.recipe, described(devices), time.monotonic(), next(iter(validation))
    with mirrored(devices):
        model = compiled(name, prepared, batch)
    ends = [began]

    def report(epoch: int, logs: dict[str, float]) -> None:
        ends.append(time.monotonic())
        seconds = ends[-1] - began
        progress(f"Epoch {epoch + 1} on {device}: validation loss {logs['val_loss']:.4f} ({seconds:.0f} s)")

    history = model.fit(
        dataset(train, model.input, len(devices)),
        steps_per_epoch=len(train),
        validation_data=dataset(validation, model.input, len(devices)),
        validation_steps=len(validation),
        epochs=recipe.epochs,
        shuffle=False,
        verbose=0,
        callbacks=[
            *([keras.callbacks.SwapEMAWeights(swap_on_epoch=True)] if name == _DEFAULT_NETWORK else []),
            keras.callbacks.EarlyStopping(patience=recipe.patience, restore_best_weights=True),
            keras.callbacks.LambdaCallback(on_epoch_end=report),
        ],
    )
    # Executors get a plain copy: in full precision, on one device, and without the optimizer's state.
    plain = _built(name, prepared, batch, "float32")
    plain.set_weights(model.get_weights())
    return Network(plain), history.history | {"seconds": np.diff(ends).tolist()}


def _built(name: str, prepared: Prepared, batch: Arrays, precision: str) -> keras.Model:
    inputs, before = LSTM_INPUTS if name == _DEFAULT_NETWORK else prepared.encoding.inputs, keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        return build(name, {key: batch[key] for key in inputs}, prepared.encoding, prepared.recipe)
    finally:
        keras.config.set_dtype_policy(before)


def compiled(name: str, prepared: Prepared, batch: Arrays) -> keras.Model:
    """Return the untrained network `name` with its optimizer and loss. It starts by predicting the base rate."""
    recipe = prepared.recipe
    keras.utils.set_random_seed(recipe.seed)
    is_mixed = wants_mixed_precision(recipe)
    model = _built(name, prepared, batch, "mixed_float16" if is_mixed else "float32")
    output = model.get_layer("logit")
    output.set_weights(
        [np.zeros(output.kernel.shape), np.array([logit(prepared.base_rate) + np.log(prepared.enrichment)])]
    )

    optimizer = keras.optimizers.Adam(recipe.learning_rate)
    if name == _DEFAULT_NETWORK:
        # With few buyers the updates are noisy, so the weights' moving average is validated and kept.
        optimizer = keras.optimizers.AdamW(recipe.learning_rate, weight_decay=0.05, use_ema=True)
        optimizer.exclude_from_weight_decay(var_names=["bias"])
    if is_mixed:
        # Small gradients would round to zero in half precision.
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    # XLA would compile once for each length, and would not use cuDNN's LSTM.
    model.compile(
        optimizer, keras.losses.BinaryCrossentropy(from_logits=True), jit_compile=False if ON_TENSORFLOW else "auto"
    )
    return model
