"""Layers over `tokens`, which is `(batch, steps, 3)`: the codes of each step's event, page and category."""

from keras import KerasTensor, layers, ops

from intentcast.models.encoding import FIRST_WORD, PADDING

EVENT, PAGE, CATEGORY = range(3)


def mask_of(tokens: KerasTensor) -> KerasTensor:
    """Return the padding mask `(batch, steps)`. Keras drops an implicit mask at Concatenate and after an LSTM."""
    return ops.not_equal(ops.take(tokens, EVENT, axis=-1), PADDING)


def embedded(tokens: KerasTensor, place: int, words: list[str], width: int) -> KerasTensor:
    """Return the embedding `(batch, steps, width)` of the code at `place`, whose vocabulary is `words`."""
    return layers.Embedding(len(words) + FIRST_WORD, width)(ops.take(tokens, place, axis=-1))


def one_hot(tokens: KerasTensor, place: int, words: list[str]) -> KerasTensor:
    """Return the one-hot encoding `(batch, steps, words + 2)` of the code at `place`."""
    return ops.one_hot(ops.take(tokens, place, axis=-1), len(words) + FIRST_WORD)
