"""Compares every model on the same examples, beside the published figures."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.evaluation.metrics import Estimate, Slice
from intentcast.evaluation.slices import EVERYONE, by_value, main_slices
from intentcast.evaluation.summary import TOO_FEW, lead
from intentcast.models.bundle import Model
from intentcast.models.kinds import KINDS, TREES
from intentcast.models.rule import RULE
from intentcast.reporting import charts
from intentcast.reporting.model_card import curve_charts
from intentcast.reporting.page import Page, Section, TextTable
from intentcast.research.studies.context import Result, StudyContext, aucs, by_significance
from intentcast.training.fit_rule import fit_rule
from intentcast.training.tune import candidates, tune

PUBLISHED = {
    "most_frequent": "0.50",
    "stratified": "0.50",
    "length": "0.559",
    "demography": "0.721",
    "engineered": "0.763",
    "sequential": "0.811",
    "bilstm_simple": "0.734*",
    "bilstm_complex": "0.732*",
}
TUNED = f"{TREES} tuned"
_LENGTHS = ((1, 3), (4, 7), (8, 15), (16, 31), (32, 1024))
_CLAIMS = (
    ("sequential", "engineered"),
    ("engineered", "length"),
    ("sequential_demography", "sequential"),
    ("engineered_demography", "engineered"),
)


def compare(context: StudyContext) -> Result:
    """Fit the named models, or else all kinds, and return their metrics overall and by slice."""
    experiment, default = context.experiment, Recipe().model
    recipes = {name: context.recipe(name) for name in context.models or KINDS if name != RULE}
    fits = context.fit_each(recipes)
    tuned = ""
    if TREES in recipes:
        fits[TUNED], trials = tune(
            experiment, recipes[TREES], candidates(recipes[TREES], context.trials), context.progress
        )
        tuned = f" {TUNED} is the best of {len(trials)} settings on validation. The others have their defaults."
    models: dict[str, Model] = {name: one.model for name, one in fits.items()} | {
        RULE: fit_rule(experiment.training.examples, experiment.split.target)
    }

    def slices(scored: DataFrame) -> dict[str, Column]:
        lengths = {
            f"steps: {low} to {high}" if high < 1024 else f"steps: {low} or more": F.col("steps").between(low, high)
            for low, high in _LENGTHS
        }
        return main_slices(experiment.split.target) | lengths | by_value(scored, "os")

    context.progress("Testing")
    found = experiment.evaluate(models, slices)
    everyone = found[EVERYONE]
    ranked = sorted(models, key=lambda name: -everyone.models[name].auc.value)
    main = {
        name: found[name]
        for name in main_slices(experiment.split.target)
        if name == EVERYONE or (name in found and found[name].has_an_auc)
    }

    finding = f"{ranked[0]} has the highest AUC, {everyone.models[ranked[0]].auc:.3f}."
    sections = [
        Section(
            "Every model",
            "The last three figures call as many examples buyers as there are. The published AUCs are "
            "Bruun's, on an insurer's "
            "sessions. Those with * are Piao, Lee and Sakai's on YOOCHOOSE, and are balanced accuracies, not "
            "AUCs: compare them with the merging study." + tuned,
            TextTable(
                ("Model", "AUC", "Published", "Balanced accuracy", "Precision", "Recall"),
                [
                    (
                        name,
                        f"{everyone.models[name].auc:.3f}",
                        PUBLISHED.get(name, ""),
                        *(f"{one:.3f}" for one in everyone.models[name].at_base_rate().values()),
                    )
                    for name in ranked
                ],
            ),
            [
                charts.intervals("AUC", {name: everyone.models[name].auc for name in ranked}, "AUC", 0.5),
                curve_charts(
                    {name: everyone.models[name] for name in ranked if name not in ("most_frequent", "stratified")}
                )[0],
            ],
        )
    ]
    estimates = aucs(everyone)
    if {default, TREES} <= set(models):
        # With few buyers, tuning can choose badly. The default has to face whichever trees did better.
        peer = max((TUNED, TREES), key=lambda name: everyone.models[name].auc.value)
        leads = {name: part.models[default].lead_over(part.models[peer]) for name, part in main.items()}
        verdict = by_significance(
            leads[EVERYONE], everyone, "The default is ahead", "The trees are ahead", "Neither is shown to be ahead"
        )
        finding += f" {verdict}: {default} minus {peer} is {leads[EVERYONE]:+.3f}."
        sections.append(_against_the_trees(main, default, peer, leads))
        estimates |= {f"lead over trees {name}": one for name, one in leads.items()}
    if claims := [(better, worse) for better, worse in _CLAIMS if {better, worse} <= set(models)]:
        sections.append(
            Section(
                "Do the published findings hold here?",
                table=TextTable(("Finding", "Difference in AUC", "Here"), [_claim(everyone, *one) for one in claims]),
            )
        )
    shown = [name for name in (default, TREES, "sequential", "engineered", "demography", RULE) if name in models]
    sections += [
        _slice_section("By the length of the sequence", "steps", found, shown),
        _slice_section("By operating system", "os", found, shown),
    ]
    return Result(Page("Which model is best?", finding, [*sections, context.method(everyone)]), estimates)


def _against_the_trees(slices: dict[str, Slice], default: str, peer: str, leads: dict[str, Estimate]) -> Section:
    names = (default, TREES, TUNED)
    rows = [
        (
            name,
            f"{part.buyers:,}",
            *(f"{part.models[model].auc.value:.3f}" for model in names),
            f"{leads[name]:+.3f}",
            TOO_FEW if part.too_few else "",
        )
        for name, part in slices.items()
    ]
    return Section(
        "The default against the trees",
        f"The lead is over {peer}, the better of the two over everyone.",
        TextTable(("Slice", "Buyers", *names, "Lead", ""), rows),
        [charts.intervals(f"{default} minus {peer}", leads, "Difference in AUC", 0)],
    )


def _claim(tested: Slice, better: str, worse: str) -> tuple[str, ...]:
    difference = tested.models[better].lead_over(tested.models[worse])
    return (
        f"{better} beats {worse}",
        lead(tested, better, worse),
        by_significance(difference, tested, "Holds", "Reversed", "Not shown"),
    )


def _slice_section(title: str, label: str, found: dict[str, Slice], models: list[str]) -> Section:
    parts = {
        name.removeprefix(f"{label}: "): part
        for name, part in found.items()
        if name.startswith(f"{label}: ") and part.has_an_auc
    }
    if not parts:
        return Section(title, "The logs do not say, or there are too few buyers.")
    rows = [
        (
            name + (" (too few to tell)" if part.too_few else ""),
            f"{part.buyers:,}",
            *(f"{part.models[model].auc:.2f}" for model in models),
        )
        for name, part in parts.items()
    ]
    return Section(
        title,
        table=TextTable(("", "Buyers", *models), rows),
        charts=[
            charts.intervals(
                f"AUC of {models[0]}", {name: part.models[models[0]].auc for name, part in parts.items()}, "AUC"
            )
        ],
    )
