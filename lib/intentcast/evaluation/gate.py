"""Decides whether a challenger may serve."""

from collections.abc import Mapping, Sequence

from intentcast.config.recipe import Recipe
from intentcast.evaluation.leaks import Leak
from intentcast.evaluation.metrics import Estimate, Slice
from intentcast.evaluation.revenue import RevenueMetrics
from intentcast.models.rule import RULE
from intentcast.schemas import Target
from intentcast.scoring.level import LEVELS

CHALLENGER, CHAMPION = "challenger", "champion"

# Stricter bounds would refuse models that are as good as the champion, most weeks.
TOLERATED_LOSS = 0.01
CALIBRATED = (0.5, 2.0)


def is_miscalibrated(predicted_over_actual: Estimate, bounds: tuple[float, float] = CALIBRATED) -> bool:
    """Return whether the whole interval of predicted over actual lies outside `bounds`."""
    return predicted_over_actual.high < bounds[0] or predicted_over_actual.low > bounds[1]


def objections(
    everyone: Slice, leaks: Sequence[Leak] = (), recipe: Recipe | None = None, target: Target = Target.SESSION
) -> list[str]:
    """Return the reasons why the challenger must not serve, given its metrics on `everyone`.

    It may if there are none.
    """
    challenger, rule = everyone.models[CHALLENGER], everyone.models[RULE]
    found = [str(leak) for leak in leaks]
    if recipe and (recipe.cut == "whole_session" or recipe.section):
        found.append("It was tested on whole sessions or on one section, not on all that the night scores.")
    if not challenger.auc.low > 0.5:
        found.append(f"Its AUC of {challenger.auc:.3f} is no better than chance.")
    if not challenger.auc.value > rule.auc.value:
        found.append(f"Its AUC of {challenger.auc.value:.3f} does not beat the rule's {rule.auc.value:.3f}.")
    if CHAMPION in everyone.models:
        lead = challenger.lead_over(everyone.models[CHAMPION])
        if lead.high < -TOLERATED_LOSS:
            found.append(f"It is worse than the champion: the difference in AUC is {lead:+.3f}.")
    # A change of the shop's rate, as after Christmas, is no fault of a model whose level each night corrects.
    bounds = (1 / LEVELS[-1], 1 / LEVELS[0]) if target.follows_the_level else CALIBRATED
    if is_miscalibrated(ratio := challenger.predicted_over_actual, bounds):
        found.append(f"It is miscalibrated: it predicts {ratio:.2f} times the actual {target.positives}.")
    return found


def revenue_objections(revenue: Mapping[str, RevenueMetrics]) -> list[str]:
    """Return the reasons why the challenger's forecast of revenue must not replace the rule's."""
    if not revenue:
        return []
    challenger, rule, found = revenue[CHALLENGER], revenue[RULE], []
    if (lead := challenger.lead_over(rule)).high < -TOLERATED_LOSS:
        found.append(f"It ranks revenue worse than the rule: the difference in normalised Gini is {lead:+.3f}.")
    # When the size of orders has changed, the rule is as far off, and keeping it would mend nothing.
    if is_miscalibrated(challenger.predicted_over_actual) and not is_miscalibrated(rule.predicted_over_actual):
        found.append(f"It predicts {challenger.predicted_over_actual:.2f} times the actual revenue.")
    return found
