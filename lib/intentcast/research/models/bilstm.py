"""The bidirectional networks of Piao, Lee and Sakai. Unlike theirs, these mask the padding."""

from keras import KerasTensor, layers, ops

from intentcast.config.recipe import Recipe
from intentcast.models.encoding import Encoding
from intentcast.models.networks.tokens import CATEGORY, PAGE, embedded, mask_of

_MONTHS_DAYS_WEEKDAYS_HOURS = (12, 31, 7, 24)


def bilstm(inputs: dict[str, KerasTensor], encoding: Encoding, recipe: Recipe, depth: int) -> KerasTensor:
    """Return the last hidden layer `(batch, 2 * units)`, from `tokens` and from `dates`, `(batch, steps, 4)`."""
    tokens, mask = inputs["tokens"], mask_of(inputs["tokens"])
    dates = [
        layers.Embedding(size, 4)(ops.take(inputs["dates"], place, axis=-1))
        for place, size in enumerate(_MONTHS_DAYS_WEEKDAYS_HOURS)
    ]
    things = [embedded(tokens, PAGE, encoding.pages, 16), embedded(tokens, CATEGORY, encoding.categories, 4)]
    hidden = layers.Concatenate()([*dates, *things])
    for level in range(1, depth + 1):
        both_ways = layers.Bidirectional(layers.LSTM(recipe.units, return_sequences=level < depth))
        hidden = layers.Dropout(recipe.dropout)(both_ways(hidden, mask=mask))
    return hidden
