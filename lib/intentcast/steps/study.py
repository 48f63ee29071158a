"""`study`: runs one study, writes its page into the warehouse, and logs it to MLflow."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from importlib.util import find_spec

from intentcast.config.recipe import Recipe
from intentcast.console import say
from intentcast.errors import TooLittleData, UserError
from intentcast.models.bundle import open_bundle
from intentcast.models.kinds import resolved
from intentcast.schemas import Target
from intentcast.steps.bench import set_up_bench
from intentcast.steps.champions import answers
from intentcast.steps.context import Run
from intentcast.steps.days import usable_days
from intentcast.steps.features import features
from intentcast.steps.history import History
from intentcast.studies.ablation import ablation
from intentcast.studies.brief import Brief, Result
from intentcast.studies.compare import compare
from intentcast.studies.explore import explore
from intentcast.studies.merging import merging
from intentcast.studies.order import order
from intentcast.studies.resampling import resampling
from intentcast.tracking.store import Logged
from intentcast.training.periods import count_buyers, shortfall
from intentcast.training.summary import with_bounds
from intentcast.warehouse.change import Change, changing, write_whole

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

    with run.step(f"Studying: {name}") as progress, changing(run.warehouse) as change:
        if name == "explore":
            result = _explore(run, change, settings, logged)
        else:
            bench = set_up_bench(run, change, target, settings, logged)
            if lack := shortfall(
                count_buyers(bench.examples, bench.periods), bench.periods, run.question, run.site.gate
            ):
                raise TooLittleData(lack)
            brief = Brief(bench, settings, models, repeats, trials, progress)
            result = _explain(run, brief) if name == "explain" else EXPERIMENTS[name](brief)
            if leaks := bench.leaks(run.site.gate.fair):
                finding = f"These figures are not to be trusted. {leaks[0]} {result.page.finding}"
                result = replace(result, page=replace(result.page, finding=finding, alarm=True))

    html, path = result.page.html(), run.warehouse.root / "studies" / f"{run.named(name)}.html"
    path.parent.mkdir(exist_ok=True)
    write_whole(path, html.encode())
    run.registry.store.log(
        Logged(
            f"study {name}{run.suffix}",
            tags={"study": str(name), "finding": result.page.finding},
            settings={"target": target, "cut": cut, "models": list(models), "last_day": logged[-1]},
            metrics=with_bounds({key.replace(" ", "_"): one for key, one in result.estimates.items()}),
            files={path.name: html, "settings.json": run.record.settings},
        )
    )
    say(f"{result.page.finding}\nThe page: {path}")
    return result


def _explore(run: Run, change: Change, settings: Recipe, logged: list[date]) -> Result:
    sessions = History(run, change, logged[-1]).whole_sessions(logged, settings)
    funnel = ", ".join([*settings.funnel_pages, *settings.funnel_events])
    cut = (
        f"cut before {funnel}"
        if funnel
        else "whole, so that a buyer's includes the checkout. List its pages as funnel_pages under [training] to "
        "leave them out"
    )
    return explore(change.spill(sessions.where(sessions.label.isNotNull())), cut)


def _explain(run: Run, brief: Brief) -> Result:
    """Of the champion, or of a model fitted for the purpose if the user names one."""
    from intentcast.studies.explain import explain

    bench = brief.bench
    if brief.models:
        name = brief.one_model("")
        return explain(brief.fit_each({name: brief.recipe(name)})[name].model, name, bench.test_sample)
    champion = run.registry.champion(bench.periods.target)
    if champion is None or not answers(champion, run.question):
        raise UserError(
            f"There is no {bench.periods.target} champion for these settings.\n"
            "Run `intentcast train`, or name a --model."
        )
    name = f"the {champion.target} champion (version {champion.number}, {champion.model})"
    return explain(open_bundle(run.registry.bundle(champion)), name, bench.test_sample)
