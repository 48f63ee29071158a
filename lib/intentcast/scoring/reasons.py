"""Explains a score by counterfactuals: the reasons are facts without which the published score would be lower."""

import numpy as np
import pyarrow as pa
from scipy.special import logit

from intentcast.models.amount import Amount
from intentcast.models.bundle import Model
from intentcast.schemas import FEATURES, Target
from intentcast.scoring.facts import facts_of
from intentcast.scoring.facts.base import ReasonContext, Standing

MOST_REASONS = 3
# A fact counts as a reason only if removing it lowers the logit, or the logarithm of revenue, by at least this much.
_LEAST_DROP = 0.05


def reasons(
    model: Model, examples: pa.Table, context: ReasonContext, amount: Amount | None = None
) -> tuple[pa.Array, pa.Array]:
    """Return two list arrays: each example's reasons, ordered by standing and then by strength, and their kinds.

    With an `amount`, a fact that lowers only the expected revenue is a reason too.
    """
    facts = list(facts_of(examples, context))
    rows = np.concatenate([np.zeros(0, int), *(some.rows for some in facts)])
    texts = np.concatenate([[], *(some.texts for some in facts)], dtype=object)
    kinds = np.concatenate([[], *(np.full(len(some.rows), some.kinds, object) for some in facts)], dtype=object)
    standing = np.concatenate([[], *(np.full(len(some.rows), some.standing) for some in facts)])

    together = pa.concat_tables([one.cast(FEATURES) for one in (examples, *(some.without for some in facts))])
    probability = model.predict(together).clip(1e-12, 1 - 1e-12)
    # The churn model gives the chance of a return, and its complement is published.
    scores = [-logit(probability) if context.target is Target.CHURN else logit(probability)]
    if amount:
        scores.append(np.log(probability * amount.predict(together)))
    # Rounding keeps the last digits of a float, which vary with the batch, from deciding between equals.
    drops = np.max([one[rows] - one[len(examples) :] for one in scores], axis=0).round(4)

    counts = drops >= _LEAST_DROP
    is_a_look = (standing > Standing.BASKET) & (standing < Standing.USUAL)
    best_look = np.full(len(examples), np.inf)
    np.minimum.at(best_look, rows[counts & is_a_look], standing[counts & is_a_look])
    counts &= ~is_a_look | (standing == best_look[rows])
    is_concrete = np.bincount(rows, counts & (standing < Standing.USUAL), len(examples)) > 0
    order = np.lexsort((-drops, np.where(is_concrete[rows], standing, Standing.USUAL), rows))
    order = order[counts[order]]
    chosen = order[np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) < MOST_REASONS]
    ends = np.searchsorted(rows[chosen], np.arange(len(examples) + 1)).astype(np.int32)
    first, second = (pa.ListArray.from_arrays(ends, pa.array(words[chosen], pa.string())) for words in (texts, kinds))
    return first, second
