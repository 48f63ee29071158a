"""The networks of Bruun (2020). Given two kinds of input, their hidden layers are concatenated."""

from keras import KerasTensor, layers

from intentcast.config.recipe import Recipe
from intentcast.models.encoding import Encoding
from intentcast.models.networks.tokens import EVENT, PAGE, mask_of, one_hot


def bruun(inputs: dict[str, KerasTensor], encoding: Encoding, recipe: Recipe) -> KerasTensor:
    """Return the last hidden layer, with `units` columns for each of `tokens`, `engineered` and `demography` given."""
    firsts = [
        layers.Dense(recipe.units, activation="tanh")(inputs[name])
        for name in ("engineered", "demography")
        if name in inputs
    ]
    if "tokens" in inputs:
        tokens = inputs["tokens"]
        steps = layers.Concatenate()(
            [one_hot(tokens, PAGE, encoding.pages), one_hot(tokens, EVENT, encoding.events), inputs["gaps"]]
        )
        firsts.append(layers.LSTM(recipe.units)(steps, mask=mask_of(tokens)))
    hidden = [layers.Dense(recipe.units, activation="relu")(layers.Dropout(recipe.dropout)(first)) for first in firsts]
    return hidden[0] if len(hidden) == 1 else layers.Concatenate()(hidden)


def logistic(inputs: dict[str, KerasTensor], encoding: Encoding, recipe: Recipe) -> KerasTensor:
    """Return the length `(batch, 1)` as it is, which makes the output layer a logistic regression on it."""
    return inputs["length"]
