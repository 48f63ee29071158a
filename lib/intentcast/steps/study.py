"""`study`: runs one study, writes its page into the warehouse, and logs it to MLflow."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from importlib.util import find_spec

from intentcast.config.recipe import Recipe
from intentcast.console import say
from intentcast.errors import TooLittleData, UserError
from intentcast.evaluation.summary import with_bounds
from intentcast.evaluation.time_split import count_buyers, shortfall
from intentcast.features.store import FeatureStore
from intentcast.ingest.usable_days import usable_days
from intentcast.models.bundle import open_bundle
from intentcast.models.kinds import resolved
from intentcast.registry.champions import answers
from intentcast.registry.store import TrackedRun
from intentcast.research.studies.ablation import ablation
from intentcast.research.studies.brief import Brief, Result
from intentcast.research.studies.compare import compare
from intentcast.research.studies.explore import explore
from intentcast.research.studies.merging import merging
from intentcast.research.studies.order import order
from intentcast.research.studies.resampling import resampling
from intentcast.schemas import Target
from intentcast.steps.bench import set_up_experiment
from intentcast.steps.context import Run
from intentcast.steps.features import features
from intentcast.storage.transaction import Transaction, begin_transaction, write_atomically

EXPERIMENTS: dict[str, Callable[[Brief], Result]] = {
    "compare": compare,
    "order": order,
    "ablation": ablation,
    "resampling": resampling,
    "merging": merging,
}


def study(
    run: Run,
    name: str,
    target: Target = Target.SESSION,
    models: Sequence[str] = (),
    cut: str | None = None,
    until: date | None = None,
    repeats: int = 5,
    trials: int = 12,
) -> Result:
    if name == "explain" and not find_spec("shap"):
        raise UserError("This study needs SHAP.\nInstall it with `uv sync --extra studies`.")
    settings = run.site.training
    for model in models:
        resolved(settings, target, model)
    has_funnel = settings.funnel_pages or settings.funnel_events
    cut = cut or ("whole_session" if has_funnel else settings.cut)
    if target is Target.VISITOR or name == "explain":
        cut = "page_views"
    settings = settings.model_copy(update={"cut": str(cut)})
    logged = usable_days(run, until)
    if name != "explore" and cut != "whole_session":
        features(run, [target])

    with run.step(f"Studying: {name}") as progress, begin_transaction(run.warehouse) as transaction:
        if name == "explore":
            result = _explore(run, transaction, settings, logged)
        else:
            experiment = set_up_experiment(run, transaction, target, settings, logged)
            if lack := shortfall(
                count_buyers(experiment.examples, experiment.split), experiment.split, run.spec, run.site.gate
            ):
                raise TooLittleData(lack)
            brief = Brief(experiment, settings, models, repeats, trials, progress)
            result = _explain(run, brief) if name == "explain" else EXPERIMENTS[name](brief)
            if leaks := experiment.leaks(run.site.gate.fair):
                finding = f"These figures are not to be trusted. {leaks[0]} {result.page.finding}"
                result = replace(result, page=replace(result.page, finding=finding, alarm=True))

    html, path = result.page.html(), run.warehouse.root / "studies" / f"{run.named(name)}.html"
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, html.encode())
    run.registry.store.log(
        TrackedRun(
            f"study {name}{run.suffix}",
            tags={"study": str(name), "finding": result.page.finding},
            settings={"target": target, "cut": cut, "models": list(models), "last_day": logged[-1]},
            metrics=with_bounds({key.replace(" ", "_"): one for key, one in result.estimates.items()}),
            files={path.name: html, "settings.json": run.record.settings},
        )
    )
    say(f"{result.page.finding}\nThe page: {path}")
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


def _explain(run: Run, brief: Brief) -> Result:
    """Of the champion, or of a model fitted for the purpose if the user names one."""
    from intentcast.research.studies.explain import explain

    experiment = brief.experiment
    if brief.models:
        name = brief.one_model("")
        return explain(brief.fit_each({name: brief.recipe(name)})[name].model, name, experiment.test_sample)
    champion = run.registry.champion(experiment.split.target)
    if champion is None or not answers(champion, run.spec):
        raise UserError(
            f"There is no {experiment.split.target} champion for these settings.\n"
            "Run `intentcast train`, or name a --model."
        )
    name = f"the {champion.target} champion (version {champion.number}, {champion.model})"
    return explain(open_bundle(run.registry.bundle(champion)), name, experiment.test_sample)
