"""`train`: fits a challenger for each target, registers it, and promotes it if it passes the gate."""

from collections.abc import Collection
from datetime import date
from typing import Any

from intentcast.config.recipe import Recipe
from intentcast.config.tracking import check_has_registry
from intentcast.errors import TooLittleData, UserError, listing
from intentcast.evaluation.time_split import TimeSplit, count_buyers, shortfall, time_split_of
from intentcast.ingest.feed_checks import days_without_carts
from intentcast.ingest.usable_days import usable_days
from intentcast.models.kinds import resolved
from intentcast.models.rule import RULE, Rule
from intentcast.monitoring.reference import bundle_with_reference
from intentcast.registry.access import registry_of
from intentcast.registry.champions import can_score, own_champion, register_rule
from intentcast.registry.promotion import promote_if_due
from intentcast.registry.registry import Version
from intentcast.reporting.model_card import description, logged_run
from intentcast.results import TrainedModel
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.steps.features import build_examples
from intentcast.steps.sessionize import catch_up
from intentcast.training.baseline import fit_baseline
from intentcast.training.challenge import challenge
from intentcast.training.evidence import Evidence
from intentcast.training.setup import set_up_experiment
from intentcast.training.tune import candidates


def train_outcomes(
    run: Run, outcome: str | None = None, target: Target | None = None, **options: Any
) -> list[TrainedModel]:
    """Call `train` for one outcome or for all. One that has too little data does not stop the others."""
    check_has_registry(run.site)
    chosen = [run.of(outcome)] if outcome else list(run.outcomes.values())
    if target and not any(target in one.targets for one in chosen):
        raise UserError(
            f"The target {target} is not predicted{chosen[0].suffix}. These are: {listing(chosen[0].targets)}.\n"
            "Check targets under [predictions]. Only the main outcome can have churn and customer."
        )
    trained, lacking = [], []
    for one in chosen:
        try:
            if targets := [own for own in one.targets if target in (None, own)]:
                trained += train(one, targets, **options)
        except TooLittleData as error:
            lacking.append(f"For {one.outcome}: {error}" if one.outcome else str(error))
    if lacking:
        raise TooLittleData("\n".join(lacking))
    return trained


def train(
    run: Run,
    targets: Collection[Target] = (),
    model: str | None = None,
    until: date | None = None,
    fall_back: bool = False,
    tune: bool = False,
    trials: int | None = None,
) -> list[TrainedModel]:
    """Register a version for each target, or for all that are enabled. One with too little data stops no other.

    It gets the rule if that can be fitted, and is skipped if not. For an essential target it is an error in the end,
    unless `fall_back` is set.
    """
    targets = targets or run.targets
    recipes = {target: resolved(run.site.training, target, model) for target in targets}
    plans = {target: candidates(recipe, trials) if tune else None for target, recipe in recipes.items()}
    catch_up(run)
    logged = usable_days(run, until)
    # A registry that cannot be used should stop the command before the long stages.
    for target in targets:
        own_champion(registry_of(run), target)
    build_examples(run, targets)
    counts = run.manifest().days
    if cartless := days_without_carts({day: counts[day] for day in logged if day in counts}):
        run.warn(f"These days have almost no cart events, so the tag may have been off: {listing(cartless, 6)}.")

    trained, lacking = [], []
    for target, recipe in recipes.items():
        try:
            trained.append(run.deliver(_train_target(run, target, recipe, plans[target], logged)))
        except TooLittleData as lack:
            if target.is_essential and not fall_back:
                lacking += [str(lack), "Until then, `intentcast run` publishes segments from the rule."]
            elif rule := _train_rule(run, time_split_of(target, logged, run.spec, run.site.gate)):
                trained.append(run.deliver(rule))
                run.warn(str(lack))
            elif len(targets) == 1 and not fall_back:
                lacking.append(str(lack))
            else:
                run.warn(f"The {target} target is skipped. {lack}")
    if lacking:
        raise TooLittleData("\n".join(reversed(dict.fromkeys(reversed(lacking)))))
    return trained


def _train_target(
    run: Run, target: Target, recipe: Recipe, plan: list[dict] | None, logged: list[date]
) -> TrainedModel:
    with run.transaction() as transaction:
        experiment = set_up_experiment(run, transaction, target, recipe, logged)
        split = experiment.split
        if recipe.model == RULE and (rule := _train_rule(run, split)):
            return rule
        buyers = count_buyers(experiment.examples, split)
        if (
            lack := shortfall(buyers, split, run.spec, run.site.gate, run.site.warehouse.keep_days)
        ) or recipe.model == RULE:
            raise TooLittleData(lack or f"Not enough {target.positives} to fit the {target} rule.")
        champion = _champion_to_beat(run, split)
        return _register(run, challenge(run, experiment, recipe, plan, buyers, champion), champion)


def _train_rule(run: Run, split: TimeSplit) -> TrainedModel | None:
    """Register the fitted rule. With too few labels, an essential target gets the unfitted one, and any other none."""
    if fitted := fit_baseline(run, split):
        rule, forecast = fitted
        bundle = forecast.added_to(bundle_with_reference(run, rule, split, split.last_day))
        version = register_rule(run, split.target, rule, split.last_day, bundle)
    elif split.target.is_essential:
        version = register_rule(run, split.target, Rule(), None)
    else:
        return None
    verdict = f"The {split.target} {version.model}{run.suffix} is version {version.number}."
    return TrainedModel(run.outcome_name, version, {}, registry_of(run).is_champion(version), verdict)


def _champion_to_beat(run: Run, split: TimeSplit) -> Version:
    """Return the champion, after bringing the rule up to date if that is what serves."""
    champion = own_champion(registry_of(run), split.target)
    is_outdated = champion is not None and champion.is_rule and champion.last_day < split.last_day
    if champion is None or is_outdated or not can_score(champion, run.spec):
        _train_rule(run, split)
        champion = registry_of(run).champion(split.target)
    if champion is None or not can_score(champion, run.spec):
        raise TooLittleData(
            f"Not enough {split.target.positives} to fit the {split.target} rule, which a model must beat."
        )
    return champion


def _register(run: Run, evidence: Evidence, champion: Version) -> TrainedModel:
    target, registry = evidence.split.target, registry_of(run)
    tracked = logged_run(evidence)
    tracked.settings |= run.site.features.model_dump()
    tracked.files["settings.json"] = run.record.settings
    bundle = bundle_with_reference(run, evidence.final.model, evidence.split, evidence.last_day)
    bundle = evidence.forecast.added_to(bundle)
    version = registry.register(target, bundle, tracked, lambda files: description(evidence, files))
    run.record.model_versions[run.named(target)] = version.number
    if evidence.second_fit.faults:
        run.warn(f"Version {version.number} of the {target} model: {evidence.second_fit}")

    verdict = promote_if_due(run, version, champion)
    if not evidence.champion_is_rule:
        verdict = f"{evidence.comparison} {verdict}"
    verdict = f"{evidence.on_revenue} {verdict}".strip()
    return TrainedModel(
        run.outcome_name, version, evidence.slices, registry.is_champion(version), verdict, evidence.revenue
    )
