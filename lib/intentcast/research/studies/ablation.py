"""Measures what each group of features is worth, by fitting without it."""

from intentcast.errors import UserError
from intentcast.models.kinds import KINDS
from intentcast.reporting.page import Page
from intentcast.research.studies.context import Result, StudyContext, aucs, by_significance, comparison_section

_GROUPS = {"gaps": ("page", "click", "time"), "demography": ("user", "calendar", "place")}


def ablation(context: StudyContext) -> Result:
    """Fit each model with and without each group of features, and return the changes in AUC."""
    groups = {
        model: [group for name in _GROUPS if model in KINDS and name in KINDS[model].inputs for group in _GROUPS[name]]
        for model in context.models or ("sequential", "demography")
    }
    # In the others, each group also shows through the counts, so leaving it out would say little.
    if not all(groups.values()):
        raise UserError("This study takes --model from: sequential, demography, sequential_demography.")
    recipes = {}
    for model in groups:
        recipes[model] = context.recipe(model)
        recipes |= {f"{model} without {group}": context.recipe(model, without=(group,)) for group in groups[model]}
    tested = context.evaluate(context.fit_each(recipes))

    findings, sections = [], []
    for model in groups:
        changes = {
            group: tested.models[f"{model} without {group}"].lead_over(tested.models[model]) for group in groups[model]
        }
        most = min(changes, key=lambda group: changes[group].value)
        neither = f"No group is shown to matter to {model}"
        verdict = by_significance(changes[most], tested, neither, f"{model} needs {most} most", neither)
        findings.append(f"{verdict}: without {most}, its AUC changes by {changes[most]:+.3f}.")
        sections.append(
            comparison_section(model, tested, model, [f"{model} without {group}" for group in groups[model]])
        )
    return Result(Page("Which features matter?", " ".join(findings), [*sections, context.method(tested)]), aucs(tested))
