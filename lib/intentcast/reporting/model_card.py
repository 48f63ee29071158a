"""Builds what a reviewer sees of a version: its tags, its description, its MLflow run and its model card."""

import json
import re

from intentcast.evaluation import summary
from intentcast.evaluation.gate import CHALLENGER
from intentcast.evaluation.metrics import Metrics
from intentcast.evaluation.slices import ACTIVE, EVERYONE, main_slices
from intentcast.models.predictor import Predictor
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
    header, rows = summary.table(evidence.slices)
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
        | {name.lower().replace(" ", "_"): value for name, value in _data(evidence)},
        metrics=summary.metrics(evidence.slices)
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

    header, rows = summary.table(evidence.slices)
    # MLflow gives cells no padding.
    head, *lines = ("| " + "".join(f"{plain(cell)}&emsp; | " for cell in row).rstrip() for row in (header, *rows))
    table = "\n".join([head, "|" + ":--|" * len(header), *lines])
    card = f"[The model card]({files}/{CARD}) has the charts."
    return f"**{plain(evidence.verdict[:1000])}**\n\n{plain(evidence.provenance)} {card}\n\n{table}"


def _data(evidence: Evidence) -> list[tuple[str, str]]:
    split, buyers, everyone = evidence.split, evidence.buyers, evidence.slices[EVERYONE]
    return [
        ("Labelled days", f"{len(split.labelled)}, from {split.labelled[0]} to {split.labelled[-1]}"),
        ("Labelled buyers", f"{buyers.labelled:,}"),
        ("Training days", f"{buyers.training_days}"),
        ("Training buyers", f"{buyers.training:,}"),
        ("Test days", f"{len(split.test)}, from {split.test[0]} to {split.test[-1]}"),
        ("Test examples", f"{everyone.examples:,}"),
        ("Test buyers", f"{everyone.buyers:,}"),
    ]


def curve_charts(models: dict[str, Metrics]) -> list[charts.Chart]:
    """Return the ROC chart and the cumulative gains chart of these models."""
    curves = {name: figures.curves() for name, figures in models.items()}
    return [
        charts.curves(
            "ROC",
            {n: (c["others"], c["buyers"]) for n, c in curves.items()},
            "Share of non-buyers selected",
            "Share of buyers found",
        ),
        charts.curves(
            "Gains",
            {n: (c["everyone"], c["buyers"]) for n, c in curves.items()},
            "Share targeted, from the top",
            "Share of buyers found",
        ),
    ]


def model_card(evidence: Evidence) -> Page:
    """Return a version's model card: its test results, feature importance, data and recipe."""
    split, recipe, final = evidence.split, evidence.final.prepared.recipe, evidence.final.model
    main = {name: evidence.slices[name] for name in main_slices(split.target) if name in evidence.slices}
    others = {name: part for name, part in evidence.slices.items() if name not in main}

    def figures_on(name: str) -> Section:
        models = main[name].models
        rows = [
            (model, f"{f.auc:.3f}", f"{f.top_tenth:.0%}", f"{f.predicted_over_actual:.2f}")
            for model, f in models.items()
        ]
        return Section(
            "Everyone scored" if name == EVERYONE else "Those active on the day, the harder test",
            table=TextTable(("Model", "AUC", "Buyers in the top tenth", "Predicted over actual buyers"), rows),
            charts=[*curve_charts(models), charts.reliability({model: f.reliability() for model, f in models.items()})],
        )

    asks = (
        f"buy in the next {evidence.spec.horizon_days} days" if split.target is Target.VISITOR else "buy before it ends"
    )
    importances = {name: loss for name, loss in evidence.importances.items() if loss}
    settings = recipe.model_dump() | ({"calibration": final.calibration} if isinstance(final, Predictor) else {})
    return Page(
        f"Model card: will a {split.target} {asks}? ({recipe.model})",
        evidence.verdict,
        [
            Section(
                "Beside the rule and the champion",
                evidence.provenance + " Intervals are 95%, and resample people.",
                TextTable(*summary.table(main)),
            ),
            *(figures_on(name) for name in (EVERYONE, ACTIVE) if name in main and main[name].buyers),
            Section(
                "By device, source and visit",
                "A slice with under 100 buyers is too small to show which model is better.",
                TextTable(*summary.table(others)),
            ),
            Section(
                "What drives it",
                "Permutation importance: the AUC lost when one factor is shuffled in a sample of test examples. "
                "Correlated factors share their importance.",
                charts=[charts.bars("AUC lost without each factor", importances, "AUC lost")] if importances else [],
            ),
            Section("Days and counts", "Buyers are distinct people.", TextTable(("", ""), _data(evidence))),
            Section(
                "Recipe",
                ", ".join(f"{key} = {value}" for key, value in settings.items() if value not in (None, (), {})),
            ),
        ],
        alarm=bool(evidence.reasons),
    )
