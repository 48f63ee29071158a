"""`train`: fits a recipe to be judged on later days, and again on all days. The second fit serves if it is as good."""

from collections.abc import Collection
from datetime import date
from typing import Any

from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.console import say, show_table
from intentcast.errors import TooLittleData, listing
from intentcast.evaluation import summary
from intentcast.evaluation.gate import CHALLENGER, CHAMPION, objections
from intentcast.evaluation.importance import permutation_importances
from intentcast.evaluation.slices import EVERYONE, main_slices, review_slices
from intentcast.evaluation.time_split import Buyers, TimeSplit, count_buyers, shortfall
from intentcast.ingest.feed_checks import days_without_carts
from intentcast.ingest.usable_days import usable_days
from intentcast.models.bundle import Bundle, Model, with_onnx
from intentcast.models.kinds import resolved
from intentcast.models.rule import RULE, Rule
from intentcast.monitoring.drift import training_profile
from intentcast.monitoring.night import with_training_profile
from intentcast.registry.champions import THE_GATE, answers, is_rule, new_attributes, own_champion, register_rule
from intentcast.registry.registry import Version
from intentcast.reporting.model_card import Evidence, description, logged_run
from intentcast.schemas import EXAMPLES, FEATURES, Target
from intentcast.scoring.score import score
from intentcast.steps.bench import set_up_experiment
from intentcast.steps.context import Run
from intentcast.steps.features import features
from intentcast.steps.sessionize import ingest_late_rows
from intentcast.storage.transaction import begin_transaction
from intentcast.training.experiment import Experiment
from intentcast.training.fit_rule import fit_rule
from intentcast.training.second_fit import SecondFit
from intentcast.training.tune import candidates
from intentcast.training.tune import tune as tuned

# With fewer, the fitted coefficients are noisier than the fixed ones.
_BUYERS_FOR_THE_RULE = 30
# Drift is measured from the latest training days only, so that retraining comes to clear a change that lasts.
_PROFILED_DAYS = 28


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
    ingest_late_rows(run)
    logged = usable_days(run, until)
    # A registry that cannot be used should stop the command before the long steps.
    for target in targets:
        own_champion(run, target)
    features(run, targets)
    counts = run.manifest().days
    if cartless := days_without_carts({day: counts[day] for day in logged}):
        run.warn(f"These days have almost no cart events, so the tag may have been off: {listing(cartless, 6)}.")

    lacking = []
    for target, recipe in recipes.items():
        with begin_transaction(run.warehouse) as transaction:
            experiment = set_up_experiment(run, transaction, target, recipe, logged)
            buyers = count_buyers(experiment.examples, experiment.split)
            lack = shortfall(buyers, experiment.split, run.spec, run.site.gate)
            if recipe.model == RULE or (lack and fall_back):
                version = _train_rule(run, experiment.split)
                say(f"The {target} {version.model}{run.suffix} is version {version.number}.", "bold")
                if recipe.model != RULE and lack:
                    run.warn(lack)
            elif lack:
                lacking.append(lack)
            else:
                champion = _champion(run, experiment)
                _register(run, _gather_evidence(run, experiment, recipe, plans[target], buyers, champion), champion)
    if lacking:
        raise TooLittleData("\n".join([*lacking, "Until then, `intentcast run` publishes segments from the rule."]))


def _train_rule(run: Run, split: TimeSplit) -> Version:
    """On the examples that the night scores, whatever cut or section a recipe has."""
    known = run.warehouse.read(run.spark, run.own(EXAMPLES[split.target]), split.labelled).where(split.is_known)
    buyers = known.where("label").select("person_id").distinct().count()
    if buyers < _BUYERS_FOR_THE_RULE or known.where(~known.label).isEmpty():
        return register_rule(run, split.target, Rule(), None)
    rule = fit_rule(known)
    return register_rule(run, split.target, rule, split.last_day, _bundled(run, rule, split, split.last_day))


def _bundled(run: Run, model: Model, split: TimeSplit, last_day: date) -> Bundle:
    """The model's files. A `visitor` model's include the profile of its training data, which drift is measured from."""
    bundle = with_onnx(Bundle.of(model))
    if split.target is not Target.VISITOR:
        return bundle
    days = [day for day in split.labelled if (last_day - day).days >= run.spec.horizon_days][-_PROFILED_DAYS:]
    active = run.warehouse.read(run.spark, run.own(EXAMPLES[Target.VISITOR]), days).where(F.col("active"))
    # The first examples of a young site have a short history, which the nights outgrow. That is no drift.
    active = active.withColumn("history_days", F.lit(float(run.spec.lookback_days)))
    scored = score(active, {"probability": bundle}, ["active", "weight", *FEATURES.names])
    return with_training_profile(bundle, training_profile(scored))


def _champion(run: Run, experiment: Experiment) -> Version:
    """The champion to beat, after bringing the rule up to date if that is what serves."""
    champion = own_champion(run, experiment.split.target)
    stale = champion is not None and is_rule(champion) and champion.last_day < experiment.split.last_day
    if champion is None or stale or not answers(champion, run.spec):
        _train_rule(run, experiment.split)
        champion = run.registry.champion(experiment.split.target)
    assert champion is not None
    return champion


def _gather_evidence(
    run: Run, experiment: Experiment, recipe: Recipe, plan: list[dict] | None, buyers: Buyers, champion: Version
) -> Evidence:
    split, target, added = experiment.split, experiment.split.target, new_attributes(champion, run.spec)
    with run.step(f"Training the {target} model up to its test period") as progress:
        judged, trials = tuned(experiment, recipe, plan, progress) if plan else (experiment.fit(recipe, progress), [])
        recipe = judged.prepared.recipe
        models: dict[str, Model] = {CHALLENGER: judged.model, RULE: fit_rule(experiment.training.examples)}
        # The champion itself has seen the test days, so its recipe is fitted again without them.
        if not is_rule(champion) and not _is_made_alike(run, champion, recipe):
            models[CHAMPION] = experiment.fit(_recipe(champion), progress, hidden=added).model

    with run.step(f"Testing the {target} model on {split.test[0]} to {split.test[-1]}"):
        slices = experiment.judge(models, lambda scored: review_slices(target, scored))
        leaks = experiment.leaks(run.site.gate.fair)
        importances = permutation_importances(judged.model, experiment.test_sample)
    show_table(*summary.table({name: slices[name] for name in main_slices(target) if name in slices}, brief=True))

    with run.step(f"Training the {target} model on all labelled days") as progress:
        second = experiment.fit(recipe, progress, to_serve=True)
        second_fit = SecondFit.check(judged.model, second.model, experiment.everything.validation)
    return Evidence(
        split=split,
        buyers=buyers,
        spec=run.spec,
        judged=judged,
        second=second,
        second_fit=second_fit,
        trials=trials,
        slices=slices,
        importances=importances,
        leaks=leaks,
        reasons=objections(slices[EVERYONE], leaks, recipe),
        champion=champion.number,
        champion_is_rule=is_rule(champion),
        new_attributes=added,
    )


def _recipe(version: Version) -> Recipe:
    return Recipe.model_validate_json(version.tags["recipe"])


def _is_made_alike(run: Run, version: Version, recipe: Recipe) -> bool:
    """Whether training it again on today's examples would be training `recipe`."""
    if is_rule(version) or not answers(version, run.spec):
        return False
    return _recipe(version) == recipe and not new_attributes(version, run.spec)


def _register(run: Run, evidence: Evidence, champion: Version) -> None:
    target, registry = evidence.split.target, run.registry
    logged = logged_run(evidence)
    logged.settings |= run.site.features.model_dump()
    logged.files["settings.json"] = run.record.settings
    bundle = _bundled(run, evidence.final.model, evidence.split, evidence.last_day)
    version = registry.register(target, bundle, logged, lambda files: description(evidence, files))
    run.record.model_versions[run.named(target)] = version.number
    if not evidence.champion_is_rule:
        say(f"  {evidence.comparison}")
    if evidence.second_fit.faults:
        run.warn(f"Version {version.number} of the {target} model: {evidence.second_fit}")

    # A person may have chosen another champion while this was training.
    now = registry.champion(target) or champion
    stays = f"Version {now.number} ({now.model}) stays champion"
    # A tested fit has seen fewer days than its training run. That counts only against a fresher fit of its own recipe.
    is_fresher = now.last_day > version.last_day and _is_made_alike(run, now, evidence.final.prepared.recipe)
    if evidence.reasons:
        say(f"  The gate refused version {version.number}. {' '.join(evidence.reasons)} {stays}.", "yellow")
    elif is_fresher or now.tested_until > version.tested_until:
        say(f"  Version {version.number} passed the gate. {stays}, since it has seen later days.")
    elif run.site.gate.promotion == "manual" or now.number != champion.number:
        command = f"intentcast promote --target {target}{run.option} --version {version.number} --why ..."
        say(f"  Version {version.number} passed the gate. {stays} until someone runs: {command}")
    else:
        registry.promote(version, THE_GATE, "It passed the gate.")
        say(f"  Version {version.number} passed the gate, and is the {target} champion{run.suffix}.", "green")
