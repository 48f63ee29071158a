"""`train`: fits a recipe twice, once to be judged on later days and once to serve."""

from collections.abc import Collection
from datetime import date
from typing import Any

from intentcast.config.recipe import Recipe
from intentcast.console import say, show_table
from intentcast.errors import TooLittleData, listing
from intentcast.logs.health import days_without_carts
from intentcast.models.bundle import Bundle, Model
from intentcast.models.kinds import resolved
from intentcast.models.rule import RULE, Rule
from intentcast.schemas import EXAMPLES, Target
from intentcast.steps.bench import set_up_bench
from intentcast.steps.champions import THE_GATE, answers, is_rule, register_rule
from intentcast.steps.context import Run
from intentcast.steps.days import usable_days
from intentcast.steps.features import features
from intentcast.tracking.registry import Version
from intentcast.training import summary
from intentcast.training.bench import Bench
from intentcast.training.card import Evidence, description, logged_run
from intentcast.training.drivers import importances
from intentcast.training.fit_rule import fit_rule
from intentcast.training.gate import CHALLENGER, CHAMPION, objections
from intentcast.training.periods import Buyers, Periods, count_buyers, shortfall
from intentcast.training.slices import EVERYONE, main_slices, review_slices
from intentcast.training.tune import candidates
from intentcast.training.tune import tune as tuned
from intentcast.warehouse.change import changing

# With fewer, the fitted coefficients are noisier than the fixed ones.
_BUYERS_FOR_THE_RULE = 30


def train_outcomes(run: Run, outcome: str | None = None, **options: Any) -> None:
    """`train` for one outcome or for all. One that has too little data does not keep the others from their turn."""
    lacking = []
    for one in [run.of(outcome)] if outcome else run.outcomes.values():
        try:
            train(one, **options)
        except TooLittleData as error:
            lacking.append(f"For {one.outcome}: {error}" if one.outcome else str(error))
    if lacking:
        raise TooLittleData("\n".join(lacking))


def train(
    run: Run,
    targets: Collection[Target] = tuple(Target),
    model: str | None = None,
    until: date | None = None,
    fall_back: bool = False,
    tune: bool = False,
    trials: int | None = None,
) -> None:
    """With `fall_back`, a target with too little data gets the rule, where it would otherwise be an error."""
    recipes = {target: resolved(run.site.training, target, model) for target in targets}
    plans = {target: candidates(recipe, trials) if tune else None for target, recipe in recipes.items()}
    logged = usable_days(run, until)
    features(run, targets)
    counts = run.manifest().days
    if cartless := days_without_carts({day: counts[day] for day in logged}):
        run.warn(f"These days have almost no cart events, so the tag may have been off: {listing(cartless, 6)}.")

    lacking = []
    for target, recipe in recipes.items():
        with changing(run.warehouse) as change:
            bench = set_up_bench(run, change, target, recipe, logged)
            buyers = count_buyers(bench.examples, bench.periods)
            lack = shortfall(buyers, bench.periods, run.question, run.site.gate)
            if recipe.model == RULE or (lack and fall_back):
                version = _train_rule(run, bench.periods)
                say(f"The {target} {version.model}{run.suffix} is version {version.number}.", "bold")
                if recipe.model != RULE and lack:
                    run.warn(lack)
            elif lack:
                lacking.append(lack)
            else:
                champion = _champion(run, bench)
                _register(run, _gather_evidence(run, bench, recipe, plans[target], buyers, champion), champion)
    if lacking:
        raise TooLittleData("\n".join([*lacking, "Until then, `intentcast run` publishes segments from the rule."]))


def _train_rule(run: Run, periods: Periods) -> Version:
    """On the examples that the night scores, whatever cut or section a recipe has."""
    known = run.warehouse.read(run.spark, run.own(EXAMPLES[periods.target]), periods.labelled).where(periods.is_known)
    buyers = known.where("label").select("person_id").distinct().count()
    if buyers < _BUYERS_FOR_THE_RULE or known.where(~known.label).isEmpty():
        return register_rule(run, periods.target, Rule(), None)
    return register_rule(run, periods.target, fit_rule(known), periods.last_day)


def _champion(run: Run, bench: Bench) -> Version:
    """The champion to beat, after bringing the rule up to date if that is what serves."""
    champion = run.registry.champion(bench.periods.target)
    stale = champion is not None and is_rule(champion) and champion.last_day < bench.periods.last_day
    if champion is None or stale or not answers(champion, run.question):
        _train_rule(run, bench.periods)
        champion = run.registry.champion(bench.periods.target)
    assert champion is not None
    return champion


def _gather_evidence(
    run: Run, bench: Bench, recipe: Recipe, plan: list[dict] | None, buyers: Buyers, champion: Version
) -> Evidence:
    periods, target = bench.periods, bench.periods.target
    with run.step(f"Training the {target} model up to its test period") as progress:
        judged, trials = tuned(bench, recipe, plan, progress) if plan else (bench.fit(recipe, progress), [])
        recipe = judged.prepared.recipe
        models: dict[str, Model] = {CHALLENGER: judged.model, RULE: fit_rule(bench.training.examples)}
        # The champion itself has seen the test days, so its recipe is fitted again without them.
        if not is_rule(champion):
            rival = Recipe.model_validate_json(champion.tags["recipe"])
            models[CHAMPION] = judged.model if rival == recipe else bench.fit(rival, progress).model

    with run.step(f"Testing the {target} model on {periods.test[0]} to {periods.test[-1]}"):
        slices = bench.judge(models, lambda scored: review_slices(target, scored))
        leaks = bench.leaks(run.site.gate.fair)
        drivers = importances(judged.model, bench.test_sample)
    show_table(*summary.table({name: slices[name] for name in main_slices(target) if name in slices}, brief=True))

    with run.step(f"Training the {target} model on all labelled days") as progress:
        final = bench.fit(recipe, progress, to_serve=True)
    reasons = objections(slices[EVERYONE], leaks, recipe)
    return Evidence(
        periods, buyers, run.question, judged, final, trials, slices, drivers, leaks, reasons, champion.number
    )


def _register(run: Run, evidence: Evidence, champion: Version) -> None:
    target, registry = evidence.periods.target, run.registry
    logged = logged_run(evidence)
    logged.settings |= run.site.features.model_dump()
    logged.files["settings.json"] = run.record.settings
    version = registry.register(
        target, Bundle.of(evidence.final.model), logged, lambda files: description(evidence, files)
    )
    run.record.model_versions[run.named(target)] = version.number

    # A person may have chosen another champion while this was training.
    now = registry.champion(target) or champion
    stays = f"Version {now.number} ({now.model}) stays champion"
    if evidence.reasons:
        say(f"  The gate refused version {version.number}. {' '.join(evidence.reasons)} {stays}.", "yellow")
    elif now.last_day > version.last_day:
        say(f"  Version {version.number} passed the gate. {stays}, since it has seen later days.")
    elif run.site.gate.promotion == "manual" or now.number != champion.number:
        command = f"intentcast promote --target {target}{run.option} --version {version.number} --why ..."
        say(f"  Version {version.number} passed the gate. {stays} until someone runs: {command}")
    else:
        registry.promote(version, THE_GATE, "It passed the gate.")
        say(f"  Version {version.number} passed the gate, and is the {target} champion{run.suffix}.", "green")
