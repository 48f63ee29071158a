"""The network of the default model: an LSTM over the steps, joined with counts and context."""

from keras import KerasTensor, layers, ops

from intentcast.config.recipe import Recipe
from intentcast.models.encoding import Encoding
from intentcast.models.networks.tokens import CATEGORY, EVENT, PAGE, embedded, mask_of


def lstm(inputs: dict[str, KerasTensor], encoding: Encoding, recipe: Recipe) -> KerasTensor:
    """Return the last hidden layer, `(batch, 2 * units + numbers)`, from the inputs in `LSTM_INPUTS`."""
    tokens, numbers = inputs["tokens"], inputs["numbers"]
    steps = layers.Concatenate()(
        [
            embedded(tokens, EVENT, encoding.events, 8),
            embedded(tokens, PAGE, encoding.pages, 12),
            embedded(tokens, CATEGORY, encoding.categories, 4),
            inputs["times"],
        ]
    )
    # Other activations, or recurrent dropout, would take the LSTM off cuDNN's kernel.
    last_state = layers.LSTM(recipe.units)(steps, mask=mask_of(tokens))

    profile = layers.Concatenate()([ops.cast(inputs["traits"], "float32"), inputs["customer"]])
    context = layers.Dense(16, activation="relu")(layers.Dropout(recipe.dropout)(profile))
    joined = layers.Dense(2 * recipe.units, activation="relu")(layers.Concatenate()([last_state, numbers, context]))
    # The counts also go straight to the output, so that the network starts from a logistic regression.
    return layers.Concatenate()([layers.Dropout(recipe.dropout)(joined), numbers])
