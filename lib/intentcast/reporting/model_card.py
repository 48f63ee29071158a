"""Builds what a reviewer sees of a version: its tags, its description, its MLflow run and its model card."""

import json
import re

from intentcast.evaluation import summary
from intentcast.evaluation.gate import CHALLENGER
from intentcast.evaluation.metrics import Metrics
from intentcast.evaluation.slices import ACTIVE, EVERYONE, main_slices
from intentcast.models.amount import REGRESSION
from intentcast.models.predictor import Predictor
from intentcast.models.rule import RULE
from intentcast.registry.registry import CARD, COMPARISON, LEAKS, PASSED, REFUSED
from intentcast.registry.store import TrackedRun
from intentcast.reporting import charts
from intentcast.reporting.page import Page, Section, TextTable
from intentcast.schemas import Target
from intentcast.training.evidence import Evidence
from intentcast.training.second_fit import SECOND, TESTED


def logged_run(evidence: Evidence) -> TrackedRun:
    """Return the MLflow run for a trained version: its tags, parameters, metrics and model card."""
    split, final, recipe = evidence.split, evidence.final, evidence.final.prepared.recipe
    header, rows = summary.table(evidence.slices, positives=evidence.split.target.positives)
    fits = {"judged": evidence.tested, "serving": final}
    lead = evidence.second_fit.lead
    return TrackedRun(
        f"{split.target} {recipe.model}",
        tags={
            "model": recipe.model,
            "gate": LEAKS if evidence.leaks else REFUSED if evidence.reasons else PASSED,
            "gate_reasons": " ".join(evidence.reasons)[:4000] or "No objection.",
            "auc": f"{evidence.slices[EVERYONE].models[CHALLENGER].auc:.3f}",
            "last_day": str(evidence.last_day),
            "tested_until": str(split.last_day),
            "fit": TESTED if evidence.second_fit.faults else SECOND,
            "question": str(evidence.spec),
            "recipe": recipe.model_dump_json(),
        },
        settings=recipe.model_dump()
        | {"target": split.target, "device": final.device}
        | ({"amount": evidence.forecast.amount.name} if evidence.forecast.amount else {})
        | {name.lower().replace(" ", "_"): value for name, value in _data(evidence)},
        metrics=summary.metrics(evidence.slices)
        | summary.revenue_metrics(evidence.revenue)
        | {"validation_auc": evidence.tested.validation_auc}
        | summary.with_bounds({"second_fit/lead": lead} if lead else {}),
        curves={f"{name}/{key}": curve for name, one in fits.items() for key, curve in one.curves.items()},
        files={
            CARD: model_card(evidence).html(),
            COMPARISON: json.dumps(
                {"verdict": evidence.verdict, "provenance": evidence.provenance, "header": header, "rows": rows}
            ),
        },
        children=[
            TrackedRun(f"trial {number}", settings=trial.settings, metrics={"validation_auc": trial.validation_auc})
            for number, trial in enumerate(evidence.trials, 1)
        ],
    )


def description(evidence: Evidence, files: str) -> str:
    """Return the Markdown for the version's page in MLflow. `files` is the URL of its run's artifacts."""

    def plain(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|!#&@:\n]", lambda found: f"&#{ord(found[0])};", text)

    header, rows = summary.table(evidence.slices, positives=evidence.split.target.positives)
    # MLflow gives cells no padding.
    head, *lines = ("| " + "".join(f"{plain(cell)}&emsp; | " for cell in row).rstrip() for row in (header, *rows))
    table = "\n".join([head, "|" + ":--|" * len(header), *lines])
    card = f"[The model card]({files}/{CARD}) has the charts."
    return f"**{plain(evidence.verdict[:1000])}**\n\n{plain(evidence.provenance)} {card}\n\n{table}"


def _data(evidence: Evidence) -> list[tuple[str, str]]:
    split, buyers, everyone = evidence.split, evidence.buyers, evidence.slices[EVERYONE]
    return [
        ("Labelled days", f"{len(split.labelled)}, from {split.labelled[0]} to {split.labelled[-1]}"),
        (f"Labelled {split.target.positives}", f"{buyers.labelled:,}"),
        ("Training days", f"{buyers.training_days}"),
        (f"Training {split.target.positives}", f"{buyers.training:,}"),
        ("Test days", f"{len(split.test)}, from {split.test[0]} to {split.test[-1]}"),
        ("Test examples", f"{everyone.examples:,}"),
        (f"Test {split.target.positives}", f"{everyone.buyers:,}"),
    ]


def curve_charts(models: dict[str, Metrics], positives: str = "buyers") -> list[charts.Chart]:
    """Return the ROC chart and the cumulative gains chart of these models."""
    curves = {name: figures.curves() for name, figures in models.items()}
    return [
        charts.curves(
            "ROC",
            {n: (c["others"], c["buyers"]) for n, c in curves.items()},
            "Share of the others selected",
            f"Share of {positives} found",
        ),
        charts.curves(
            "Gains",
            {n: (c["everyone"], c["buyers"]) for n, c in curves.items()},
            "Share targeted, from the top",
            f"Share of {positives} found",
        ),
    ]


def _revenue(evidence: Evidence) -> Section:
    amount, rule = evidence.forecast.amount, evidence.revenue[RULE]
    rows = [
        (
            name,
            f"{one.gini:.3f}",
            "" if one is rule else f"{one.lead_over(rule):+.3f}",
            f"{one.predicted_over_actual:.2f}",
        )
        for name, one in evidence.revenue.items()
    ]
    return Section(
        "Expected revenue",
        f"It is the probability times an amount, which comes from the {amount.name if amount else REGRESSION}. "
        "A normalised Gini is 0 for a random order and 1 for the order of actual revenue.",
        TextTable(("Model", "Normalised Gini", "Lead", "Predicted over actual revenue"), rows),
    )


def model_card(evidence: Evidence) -> Page:
    """Return a version's model card: its test results, feature importance, data and recipe."""
    split, recipe, final = evidence.split, evidence.final.prepared.recipe, evidence.final.model
    main = {name: evidence.slices[name] for name in main_slices(split.target) if name in evidence.slices}
    others = {name: part for name, part in evidence.slices.items() if name not in main}
    positives = split.target.positives

    def figures_on(name: str) -> Section:
        models = main[name].models
        rows = [
            (model, f"{f.auc:.3f}", f"{f.top_tenth:.0%}", f"{f.predicted_over_actual:.2f}")
            for model, f in models.items()
        ]
        return Section(
            "Everyone scored" if name == EVERYONE else "Those active on the day, the harder test",
            table=TextTable(
                ("Model", "AUC", f"{positives.capitalize()} in the top tenth", "Predicted over actual"),
                rows,
            ),
            charts=[
                *curve_charts(models, positives),
                charts.reliability({model: f.reliability() for model, f in models.items()}),
            ],
        )

    days = evidence.spec.horizon_of(split.target)
    questions = {
        Target.SESSION: "will a session buy before it ends",
        Target.CHURN: f"will a visitor return within {days} days",
    }
    question = questions.get(split.target, f"will a {split.target} buy in the next {days} days")
    by_slice = Section(
        "By device, source and visit",
        f"A slice with under 100 {positives} is too small to show which model is better.",
        TextTable(*summary.table(others, positives=positives)) if others else None,
    )
    importances = {name: loss for name, loss in evidence.importances.items() if loss}
    settings = recipe.model_dump() | ({"calibration": final.calibration} if isinstance(final, Predictor) else {})
    return Page(
        f"Model card: {question}? ({recipe.model})",
        evidence.verdict,
        [
            Section(
                "Beside the rule and the champion",
                evidence.provenance + " Intervals are 95%, and resample people.",
                TextTable(*summary.table(main, positives=positives)),
            ),
            *(figures_on(name) for name in (EVERYONE, ACTIVE) if name in main and main[name].buyers),
            *([_revenue(evidence)] if evidence.revenue else []),
            *([by_slice] if others else []),
            Section(
                "What drives it",
                "Permutation importance: the AUC lost when one factor is shuffled in a sample of test examples. "
                "Correlated factors share their importance.",
                charts=[charts.bars("AUC lost without each factor", importances, "AUC lost")] if importances else [],
            ),
            Section(
                "Days and counts",
                f"{positives.capitalize()} are distinct people.",
                TextTable(("", ""), _data(evidence)),
            ),
            Section(
                "Recipe",
                ", ".join(f"{key} = {value}" for key, value in settings.items() if value not in (None, (), {})),
            ),
        ],
        alarm=bool(evidence.reasons),
    )
