"""Measures how much of a sequence model's accuracy comes from the order of the steps."""

import numpy as np

from intentcast.evaluation.metrics import estimate
from intentcast.reporting.page import Page
from intentcast.research.studies.context import Result, StudyContext, aucs, by_significance, comparison_section

_IN_ORDER = "steps in order"


def order(context: StudyContext) -> Result:
    """Fit one model on ordered steps and `context.repeats` times on shuffled ones, and return the change in AUC."""
    # The other networks give each step its age or its date, which would give the order back.
    model = context.one_model("sequential", needs="gaps")
    seed = context.settings.seed
    shuffled = {
        f"shuffled {n}": context.recipe(model, shuffle_steps=True, seed=seed + n) for n in range(1, context.repeats + 1)
    }
    tested = context.evaluate(context.fit_each({_IN_ORDER: context.recipe(model, shuffle_steps=False)} | shuffled))

    mean = np.mean([tested.models[name].aucs for name in shuffled], axis=0)
    change = estimate(mean / tested.models[_IN_ORDER].aucs - 1)
    verdict = by_significance(change, tested, "Shuffling helps", "Order matters", "Order is not shown to matter")
    finding = (
        f"{verdict}: with its steps shuffled, the AUC of {model} changes by {change:+.2%}, where Bruun found -3.85%."
    )
    section = comparison_section("Each shuffle, fitted and tested on shuffled steps", tested, _IN_ORDER, list(shuffled))
    return Result(
        Page("Does the order of the steps matter?", finding, [section, context.method(tested)]),
        aucs(tested) | {"relative change": change},
    )
