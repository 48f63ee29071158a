"""Explains a score by counterfactuals: the reasons are the facts whose removal lowers it most."""

import numpy as np
import pyarrow as pa
from scipy.special import logit

from intentcast.models.bundle import Model
from intentcast.schemas import FEATURES
from intentcast.scoring.facts import ReasonContext, facts_of

MOST_REASONS = 3
# A fact counts as a reason only if removing it lowers the logit by at least this much.
_LEAST_DROP = 0.05


def reasons(model: Model, examples: pa.Table, context: ReasonContext) -> tuple[pa.Array, pa.Array]:
    """Return two list arrays: each example's reasons, with the strongest first, and their kinds."""
    facts = list(facts_of(examples, context))
    rows = np.concatenate([np.zeros(0, int), *(some.rows for some in facts)])
    texts = np.concatenate([[], *(some.texts for some in facts)], dtype=object)
    kinds = np.concatenate([[], *(np.full(len(some.rows), some.kinds, object) for some in facts)], dtype=object)

    together = pa.concat_tables([one.cast(FEATURES) for one in (examples, *(some.without for some in facts))])
    scores = logit(model.predict(together).clip(1e-12, 1 - 1e-12))
    # Rounding keeps the last digits of a float, which vary with the batch, from deciding between equals.
    drops = (scores[rows] - scores[len(examples) :]).round(4)

    order = np.lexsort((-drops, rows))
    order = order[drops[order] >= _LEAST_DROP]
    chosen = order[np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) < MOST_REASONS]
    ends = np.searchsorted(rows[chosen], np.arange(len(examples) + 1)).astype(np.int32)
    first, second = (pa.ListArray.from_arrays(ends, pa.array(words[chosen], pa.string())) for words in (texts, kinds))
    return first, second
