"""Fits a challenger, tests it beside the champion and the rule on later days, and fits it again on all days."""

from collections.abc import Mapping

from intentcast.concurrency import concurrently
from intentcast.config.recipe import Recipe
from intentcast.evaluation.gate import CHALLENGER, CHAMPION, objections, revenue_objections
from intentcast.evaluation.importance import permutation_importances
from intentcast.evaluation.metrics import Slice
from intentcast.evaluation.revenue import RevenueMetrics
from intentcast.evaluation.slices import EVERYONE, review_slices
from intentcast.evaluation.time_split import Buyers
from intentcast.models.amount import BOOSTED, REGRESSION, Amount
from intentcast.models.bundle import Model
from intentcast.models.rule import RULE
from intentcast.registry.access import registry_of
from intentcast.registry.champions import has_recipe, new_attributes, recipe_of
from intentcast.registry.registry import Version
from intentcast.run import Run
from intentcast.training.evidence import Evidence
from intentcast.training.experiment import Experiment
from intentcast.training.fit_forecast import Positives
from intentcast.training.fit_rule import fit_rule
from intentcast.training.second_fit import SecondFit
from intentcast.training.tune import tune


def challenge(
    run: Run, experiment: Experiment, recipe: Recipe, plan: list[dict] | None, buyers: Buyers, champion: Version
) -> Evidence:
    """Return the fits and their test results. With a `plan`, its settings are tried first, and the best is kept."""
    split, target, added = experiment.split, experiment.split.target, new_attributes(champion, run.spec)
    with run.stage(f"Training the {target} model up to its test period") as report:
        tested, trials = tune(experiment, recipe, plan, report) if plan else (experiment.fit(recipe, report), [])
        recipe = tested.prepared.recipe
        models: dict[str, Model] = {CHALLENGER: tested.model, RULE: fit_rule(experiment.training.examples, target)}
        # The champion itself has seen the test days, so its recipe is fitted again without them.
        if not champion.is_rule and not has_recipe(champion, run.spec, recipe):
            its_recipe = recipe_of(champion).with_code(registry_of(run).bundle(champion).user_code)
            models[CHAMPION] = experiment.fit(its_recipe, report, hidden=added).model

        earlier = Positives(experiment.training.examples, target)
        amounts = {one.name: one for trees in (False, True) if (one := earlier.forecast(trees).amount)}

    with run.stage(f"Testing the {target} model on {split.test[0]} to {split.test[-1]}"):
        (slices, revenue, with_trees), leaks, sample = concurrently(
            lambda: _tested(experiment, models, amounts),
            lambda: experiment.leaks(run.site.gate.fair, recipe),
            lambda: experiment.test_sample,
        )
        importances = permutation_importances(tested.model, sample)

    with run.stage(f"Training the {target} model on all labelled days") as report:
        second = experiment.fit(recipe, report, to_serve=True)
        second_fit = SecondFit.check(tested.model, second.model, experiment.everything.validation, target.positives)
        served = earlier if second_fit.faults else Positives(experiment.everything.examples, target)
        forecast = served.forecast(with_trees)
    return Evidence(
        split=split,
        buyers=buyers,
        spec=run.spec,
        tested=tested,
        second=second,
        second_fit=second_fit,
        trials=trials,
        slices=slices,
        forecast=forecast,
        revenue=revenue,
        importances=importances,
        leaks=leaks,
        reasons=[*objections(slices[EVERYONE], leaks, recipe, target), *revenue_objections(revenue)],
        champion=champion.number,
        champion_is_rule=champion.is_rule,
        new_attributes=added,
    )


def _tested(
    experiment: Experiment, models: Mapping[str, Model], amounts: Mapping[str, Amount]
) -> tuple[dict[str, Slice], dict[str, RevenueMetrics], bool]:
    """Return the metrics by slice, those of revenue, and whether trees beat the regression for the amount."""
    scored = experiment.scored(models, amounts)
    forecasts = {f"with_{name}": (CHALLENGER, name) for name in amounts}
    slices, found = concurrently(
        lambda: scored.metrics(lambda rows: review_slices(experiment.split.target, rows)),
        lambda: scored.revenue(forecasts and forecasts | {RULE: (RULE, REGRESSION)}),
    )
    if not found:
        return slices, {}, False
    plain, boosted = found[f"with_{REGRESSION}"], found.get(f"with_{BOOSTED}")
    best = boosted if boosted and boosted.gini.value > plain.gini.value else plain
    return slices, {CHALLENGER: best, RULE: found[RULE]}, best is boosted
