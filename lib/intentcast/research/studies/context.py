"""The input and the result of a study, and the wording that all studies share."""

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
    """A study's page, and the estimates to log to MLflow."""

    page: Page
    estimates: Mapping[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class StudyContext:
    """The input of a study: the experiment to fit on, the site's settings and the command's options."""

    experiment: Experiment
    settings: Recipe
    models: Sequence[str]
    """The models that the user named, if any."""
    repeats: int
    trials: int
    progress: Callable[[str], None]

    def recipe(self, model: str, **changes: Any) -> Recipe:
        """Return the recipe of `model` for this study's target, with `changes` applied."""
        return resolved(self.settings, self.experiment.split.target, model, **changes)

    def one_model(self, default: str, needs: str | None = None) -> str:
        """Return the one model that the user named, or else `default`. It must take the input `needs`."""
        model = self.models[0] if self.models else default
        suited = [name for name, kind in KINDS.items() if kind.members and (needs is None or needs in kind.inputs)]
        is_estimator = needs is None and ":" in model
        if len(self.models) > 1 or not (model in suited or is_estimator):
            raise UserError(f"This study takes one --model, from: {', '.join(suited)}.")
        return model

    def fit_each(self, recipes: Mapping[str, Recipe]) -> dict[str, Fitted]:
        """Fit each recipe on the days before the test period, and return the fits under the same names."""
        fits = {}
        for number, (name, recipe) in enumerate(recipes.items(), 1):
            self.progress(f"Fitting {number} of {len(recipes)}: {name}")
            fits[name] = self.experiment.fit(recipe, lambda detail: None)
        return fits

    def evaluate(self, fits: Mapping[str, Fitted]) -> Slice:
        """Return the metrics of each fit on the whole test period."""
        self.progress("Testing")
        return self.experiment.evaluate(
            {name: one.model for name, one in fits.items()}, lambda _: {EVERYONE: F.lit(True)}
        )[EVERYONE]

    def method(self, tested: Slice) -> Section:
        """Return the section of a page that says how the models were fitted and tested."""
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


def by_significance(difference: Estimate, tested: Slice, above: str, below: str, neither: str) -> str:
    """Return `above`, `below` or `neither`, according to where the interval of `difference` lies from zero."""
    if tested.too_few:
        return f"With {tested.buyers} buyers it is {TOO_FEW}"
    return above if difference.low > 0 else below if difference.high < 0 else neither


def comparison_section(title: str, tested: Slice, reference: str, names: Sequence[str]) -> Section:
    """Return a section that compares the AUC of each model in `names` with that of `reference`."""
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
    """Return each model's AUC under the name `<model> auc`."""
    return {f"{name} auc": figures.auc for name, figures in tested.models.items()}
