"""Sets up the examples for a study, and runs it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from importlib.util import find_spec

from intentcast.config.recipe import Recipe
from intentcast.errors import TooLittleData, UserError, suggestion
from intentcast.evaluation.time_split import count_buyers, shortfall
from intentcast.features.store import FeatureStore
from intentcast.models.bundle import open_bundle
from intentcast.models.kinds import resolved
from intentcast.registry.access import registry_of
from intentcast.registry.champions import can_score
from intentcast.research.studies.ablation import ablation
from intentcast.research.studies.compare import compare
from intentcast.research.studies.context import Result, StudyContext
from intentcast.research.studies.explore import explore
from intentcast.research.studies.merging import merging
from intentcast.research.studies.order import order
from intentcast.research.studies.resampling import resampling
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.storage.transaction import Transaction
from intentcast.training.setup import set_up_experiment

EXPERIMENTS: dict[str, Callable[[StudyContext], Result]] = {
    "compare": compare,
    "order": order,
    "ablation": ablation,
    "resampling": resampling,
    "merging": merging,
}
STUDIES = ("explore", *EXPERIMENTS, "explain")


def study_recipe(run: Run, name: str, target: Target, models: Sequence[str], cut: str | None) -> Recipe:
    """Return the `[training]` settings with the study's cut. Raise if the study cannot be run as asked."""
    if name not in STUDIES:
        raise UserError(f'There is no study "{name}". {suggestion(name, STUDIES)}')
    if not target.is_essential:
        raise UserError(f"The studies are of the visitor and session targets, not of {target}.")
    if cut not in (None, "page_views", "whole_session"):
        raise UserError(f'A cut is "page_views" or "whole_session", not "{cut}".')
    if name == "explain" and not find_spec("shap"):
        raise UserError("This study needs SHAP.\nInstall it with `uv sync --extra studies`.")
    settings = run.site.training
    for model in models:
        resolved(settings, target, model)
    has_funnel = settings.funnel_pages or settings.funnel_events
    cut = cut or ("whole_session" if has_funnel else settings.cut)
    if target is Target.VISITOR or name == "explain":
        cut = "page_views"
    return settings.model_copy(update={"cut": str(cut)})


def run_study(
    run: Run,
    name: str,
    target: Target,
    settings: Recipe,
    logged: list[date],
    models: Sequence[str],
    repeats: int,
    trials: int,
) -> Result:
    """Run the study on the `logged` days. Its page carries an alarm if a feature leaks the label."""
    with run.stage(f"Studying: {name}") as progress, run.transaction() as transaction:
        if name == "explore":
            result = _explore(run, transaction, settings, logged)
        else:
            experiment = set_up_experiment(run, transaction, target, settings, logged)
            if lack := shortfall(
                count_buyers(experiment.examples, experiment.split), experiment.split, run.spec, run.site.gate
            ):
                raise TooLittleData(lack)
            context = StudyContext(experiment, settings, models, repeats, trials, progress)
            result = _explain(run, context) if name == "explain" else EXPERIMENTS[name](context)
            if leaks := experiment.leaks(run.site.gate.fair, resolved(settings, target, "blend")):
                finding = f"These figures are not to be trusted. {leaks[0]} {result.page.finding}"
                result = replace(result, page=replace(result.page, finding=finding, alarm=True))
    return result


def _explore(run: Run, transaction: Transaction, settings: Recipe, logged: list[date]) -> Result:
    sessions = FeatureStore(run, transaction, logged[-1]).whole_sessions(logged, settings)
    funnel = ", ".join([*settings.funnel_pages, *settings.funnel_events])
    cut = (
        f"cut before {funnel}"
        if funnel
        else "whole, so that a buyer's includes the checkout. List its pages as funnel_pages under [training] to "
        "leave them out"
    )
    return explore(transaction.checkpoint(sessions.where(sessions.label.isNotNull())), cut)


def _explain(run: Run, context: StudyContext) -> Result:
    """Of the champion, or of a model fitted for the purpose if the user names one."""
    from intentcast.research.studies.explain import explain

    experiment = context.experiment
    if context.models:
        name = context.one_model("")
        return explain(context.fit_each({name: context.recipe(name)})[name].model, name, experiment.test_sample)
    champion = registry_of(run).champion(experiment.split.target)
    if champion is None or not can_score(champion, run.spec):
        raise UserError(
            f"There is no {experiment.split.target} champion for these settings.\n"
            "Run `intentcast train`, or name a --model."
        )
    name = f"the {champion.target} champion (version {champion.number}, {champion.model})"
    return explain(open_bundle(registry_of(run).bundle(champion)), name, experiment.test_sample)
