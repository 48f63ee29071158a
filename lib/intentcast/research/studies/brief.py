"""What a study is given and what it gives back, and the wording that all of them share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.errors import UserError
from intentcast.evaluation.metrics import Estimate, Slice
from intentcast.evaluation.slices import EVERYONE
from intentcast.evaluation.summary import TOO_FEW, lead
from intentcast.models.kinds import KINDS, resolved
from intentcast.reporting import charts
from intentcast.reporting.page import Page, Section, TextTable
from intentcast.training.experiment import Experiment
from intentcast.training.fitted import Fitted


@dataclass(frozen=True)
class Result:
    page: Page
    estimates: Mapping[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class Brief:
    experiment: Experiment
    settings: Recipe
    models: Sequence[str]
    """Those that the user named, if any."""
    repeats: int
    trials: int
    progress: Callable[[str], None]

    def recipe(self, model: str, **changes: Any) -> Recipe:
        return resolved(self.settings, self.experiment.split.target, model, **changes)

    def one_model(self, default: str, needs: str | None = None) -> str:
        model = self.models[0] if self.models else default
        suited = [name for name, kind in KINDS.items() if kind.members and (needs is None or needs in kind.inputs)]
        is_estimator = needs is None and ":" in model
        if len(self.models) > 1 or not (model in suited or is_estimator):
            raise UserError(f"This study takes one --model, from: {', '.join(suited)}.")
        return model

    def fit_each(self, recipes: Mapping[str, Recipe]) -> dict[str, Fitted]:
        fits = {}
        for number, (name, recipe) in enumerate(recipes.items(), 1):
            self.progress(f"Fitting {number} of {len(recipes)}: {name}")
            fits[name] = self.experiment.fit(recipe, lambda detail: None)
        return fits

    def judge(self, fits: Mapping[str, Fitted]) -> Slice:
        self.progress("Testing")
        return self.experiment.judge(
            {name: one.model for name, one in fits.items()}, lambda _: {EVERYONE: F.lit(True)}
        )[EVERYONE]

    def method(self, tested: Slice) -> Section:
        split, settings = self.experiment.split, self.settings
        funnel = [*settings.funnel_pages, *settings.funnel_events]
        cut = "at the usual cuts"
        if settings.cut == "whole_session":
            cut = f"on whole sessions, cut before {', '.join(funnel)}" if funnel else "on whole sessions"
        return Section(
            "Method",
            f"The {split.target} target, {cut}. Models were fitted on the days before {split.test[0]}, "
            "and tested on "
            f"{split.test[0]} to {split.test[-1]}: {tested.examples:,} examples, with {tested.buyers:,} "
            "distinct buyers. "
            "Intervals are 95% and resample people, in pairs for a difference. They leave out the luck of one fit.",
        )


def judgement(difference: Estimate, tested: Slice, above: str, below: str, neither: str) -> str:
    if tested.too_few:
        return f"With {tested.buyers} buyers it is {TOO_FEW}"
    return above if difference.low > 0 else below if difference.high < 0 else neither


def against(title: str, tested: Slice, reference: str, names: Sequence[str]) -> Section:
    """Variants of a model, each beside `reference`."""
    models = tested.models
    rows = [
        (name, f"{models[name].auc:.3f}", "" if name == reference else lead(tested, name, reference))
        for name in (reference, *names)
    ]
    changes = {name: models[name].lead_over(models[reference]) for name in names}
    return Section(
        title,
        table=TextTable(("Model", "AUC", "Change"), rows),
        charts=[charts.intervals(f"Beside {reference}", changes, "Change in AUC", 0)],
    )


def aucs(tested: Slice) -> dict[str, Estimate]:
    return {f"{name} auc": figures.auc for name, figures in tested.models.items()}
