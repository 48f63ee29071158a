"""Ties a recipe to the user's code as it is now, and tries that code before any long step starts."""

from pathlib import Path

from intentcast.config.recipe import Recipe
from intentcast.models.user_code.estimator import new_estimator
from intentcast.models.user_code.feature_checks import checked_columns, probe_examples
from intentcast.models.user_code.snapshot import snapshot


def with_current_code(recipe: Recipe, folder: Path) -> Recipe:
    """Return `recipe` with a copy of the modules that it names, which are looked for in `folder` first."""
    references = {"extra_features": recipe.extra_features} if recipe.extra_features else {}
    code = snapshot(references | ({"model": recipe.model} if recipe.has_estimator else {}), folder)
    if recipe.extra_features:
        checked_columns(recipe.extra_features, code, probe_examples())
    if recipe.has_estimator:
        new_estimator(recipe, code)
    return recipe.with_code(code)
