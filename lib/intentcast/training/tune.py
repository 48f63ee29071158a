"""Chooses a recipe's settings by their AUC on the validation people. The test period plays no part."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.model_selection import ParameterGrid, ParameterSampler

from intentcast.config.recipe import Recipe
from intentcast.errors import UserError
from intentcast.models.kinds import KINDS
from intentcast.training.experiment import Experiment
from intentcast.training.fitted import Fitted

WHOLE_GRID_UP_TO = 27


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    validation_auc: float


def candidates(recipe: Recipe, trials: int | None) -> list[dict[str, Any]]:
    """Return up to `trials` settings to try: the recipe's own, and then the rest of its grid in a seeded order."""
    grid = dict(KINDS[recipe.model].grid) if recipe.model in KINDS else {}
    if not grid:
        raise UserError(f"The model {recipe.model} has nothing to tune. Leave out --tune.")
    current = recipe.model_dump(include=set(grid))
    others = ParameterSampler(grid, len(ParameterGrid(grid)), random_state=recipe.seed)
    return [current, *(one for one in others if one != current)][: trials or WHOLE_GRID_UP_TO]


def tune(
    experiment: Experiment, recipe: Recipe, plan: list[dict[str, Any]], progress: Callable[[str], None]
) -> tuple[Fitted, list[Trial]]:
    """Fit `recipe` with each of the settings in `plan`. Return the fit with the best validation AUC, and all trials."""
    tried, best = [], None
    for number, settings in enumerate(plan, 1):
        fitted = experiment.fit(recipe.model_copy(update=settings), lambda detail: None)
        progress(f"Trial {number} of {len(plan)}: validation AUC {fitted.validation_auc:.4f}")
        tried.append(Trial(settings, fitted.validation_auc))
        if best is None or fitted.validation_auc > best.validation_auc:
            best = fitted
    assert best is not None
    return best, tried
