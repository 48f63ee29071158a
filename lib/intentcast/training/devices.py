"""The devices that a network is fitted on."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

import keras

from intentcast.config.recipe import Recipe

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
# Half precision pays on tensor cores, and there only once the matrices are large enough to fill them.
_TENSOR_CORES, _WIDE = (7, 0), 128


def claim_gpus() -> list[str]:
    """Turn on memory growth, and return the names of the GPUs that TensorFlow sees."""
    if not ON_TENSORFLOW:
        return []
    import tensorflow as tf

    # By default TensorFlow takes a GPU's whole memory. A notebook may have started it already, and then it is too late.
    with suppress(RuntimeError):
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)
    return [device.name for device in tf.config.list_logical_devices("GPU")]


def described(devices: Sequence[str]) -> str:
    """Return a label for `devices`, such as "CPU" or "2 GPUs"."""
    if not ON_TENSORFLOW:
        return str(keras.distribution.list_devices()[0])
    kind = "GPU" if any("GPU" in device for device in devices) else "CPU"
    return f"{len(devices)} {kind}s" if len(devices) > 1 else kind


def mirrored(devices: Sequence[str]) -> AbstractContextManager[object]:
    """Return the scope of a `MirroredStrategy` over `devices`, or an empty context for fewer than two."""
    if len(devices) < 2:
        return nullcontext()
    import tensorflow as tf

    return tf.distribute.MirroredStrategy(devices).scope()


def wants_mixed_precision(recipe: Recipe) -> bool:
    """Return the recipe's `mixed_precision`. If that is unset, return whether the GPUs would gain from it."""
    if recipe.mixed_precision is not None or not ON_TENSORFLOW:
        return bool(recipe.mixed_precision)
    import tensorflow as tf

    details = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
    return (
        recipe.units >= _WIDE
        and min((one.get("compute_capability", ()) for one in details), default=()) >= _TENSOR_CORES
    )
