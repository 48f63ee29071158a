"""Measures whether balancing the classes helps."""

from intentcast.reporting.page import Page, Section, TextTable
from intentcast.research.studies.context import Result, StudyContext, aucs, by_significance, comparison_section

_AS_THEY_COME = "as they come"


def resampling(context: StudyContext) -> Result:
    """Fit one model without resampling, undersampled and oversampled, and return the changes in AUC."""
    model = context.one_model("sequential")
    fits = context.fit_each(
        {
            _AS_THEY_COME: context.recipe(model, resampling="none", others_per_buyer=10**9),
            "undersampled": context.recipe(model, resampling="under"),
            "oversampled": context.recipe(model, resampling="over"),
        }
    )
    tested = context.evaluate(fits)

    changes = {name: tested.models[name].lead_over(tested.models[_AS_THEY_COME]) for name in list(fits)[1:]}
    best = max(changes, key=lambda name: changes[name].value)
    verdict = by_significance(
        changes[best], tested, "Balancing helps", "Balancing hurts", "Balancing is not shown to help"
    )
    finding = (
        f"{verdict}: the AUC of {model} changes by "
        + " and ".join(f"{change:+.3f} {name}" for name, change in changes.items())
        + "."
    )
    rows = [
        (
            name,
            f"{one.prepared.enrichment:,.1f}",
            f"{tested.models[name].predicted_over_actual:.2f}",
            f"{one.seconds:,.0f}",
        )
        for name, one in fits.items()
    ]
    cost = Section(
        "Calibration and cost",
        "Undersampling keeps one other example for each buying one. Oversampling repeats each buying one "
        "until they balance "
        "the others kept by others_per_buyer. Probabilities are corrected for both.",
        TextTable(("Classes", "Odds raised by", "Predicted over actual buyers", "Seconds to fit"), rows),
    )
    sections = [comparison_section("Accuracy", tested, _AS_THEY_COME, list(changes)), cost, context.method(tested)]
    return Result(Page("Does balancing the classes help?", finding, sections), aucs(tested))
