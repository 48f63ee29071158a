"""The facts about who someone is: their context, and their customer attributes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from intentcast.models.inputs.raw import column, parent_indices
from intentcast.scoring import edits, phrases
from intentcast.scoring.facts.base import Facts, ReasonContext, each, newest_traits


def context_traits(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: the source, device, country or login is not known."""
    for label, phrase in phrases.CONTEXT.items():
        rows, values = newest_traits(examples, label, 1, phrases.NOT_KNOWN)
        if label == "logged_in":
            # A customer who has only ever ordered has a user id too.
            on_site = column(examples, "page_views")[rows] > 0
            rows, values = rows[on_site], values[on_site]
        if len(rows):
            texts = each(phrase, values)
            yield Facts(rows, texts, texts, edits.without_trait(examples.take(rows), f"{label}=" + values))


def attributes(examples: pa.Table, context: ReasonContext) -> Iterator[Facts]:
    """Counterfactual: the attribute has a value that the model has never seen."""
    if len(rows := parent_indices(examples, "attributes")):
        whole = np.asarray(edits.items(examples, "attributes"))
        names, values = (each(lambda text, part=part: text.partition("=")[part], whole) for part in (0, 2))
        without = edits.unrecognised(examples.take(rows), "attributes", values, names + "=")
        yield Facts(rows, "their " + names, names + " is " + values, without)
