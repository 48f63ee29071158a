"""Every kind of model that `train --model` knows. docs/models.md describes them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from intentcast.config.recipe import Recipe
from intentcast.errors import UserError, listing
from intentcast.models.published import published
from intentcast.models.rule import RULE
from intentcast.models.user_code.estimator import ESTIMATOR_INPUTS
from intentcast.models.user_code.resolve import with_current_code
from intentcast.schemas import Target

TREES, ESTIMATOR = "lightgbm", "estimator"
LSTM_INPUTS = ("tokens", "times", "numbers", "traits", "customer")
TREE_INPUTS = ("numbers", "traits", "customer", "recent")


@dataclass(frozen=True)
class Kind:
    """What a model's name stands for: its inputs, its members and its default settings."""

    inputs: tuple[str, ...]
    members: Mapping[str, float]
    """The networks and trees whose logits it averages, with their weights. A baseline has none."""
    preset: Mapping[str, Any] = field(default_factory=dict)
    """Its own defaults for the keys of `[training]`."""
    grid: Mapping[str, list[Any]] = field(default_factory=dict)
    """What `--tune` tries."""
    length_limits: Mapping[str, int] = field(default_factory=dict)
    """Its default `length_limit` for each scheme of `merging`."""


NETWORK_GRID: dict[str, list[Any]] = {
    "units": [16, 32, 64],
    "dropout": [0.1, 0.3, 0.5],
    "learning_rate": [0.001, 0.002, 0.005],
}
_TREE_GRID: dict[str, list[Any]] = {
    "leaves": [4, 8, 16, 32],
    "leaf_examples": [20, 100, 300],
    "column_share": [0.1, 0.3, 0.6],
    "shrinkage": [0.03, 0.06],
    "leaf_penalty": [1.0, 30.0, 100.0],
}


_PRODUCTION_KINDS = {
    "blend": Kind(
        tuple(dict.fromkeys(LSTM_INPUTS + TREE_INPUTS)), {"lstm": 1, TREES: 2}, grid=NETWORK_GRID | _TREE_GRID
    ),
    "lstm": Kind(LSTM_INPUTS, {"lstm": 1}, grid=NETWORK_GRID),
    TREES: Kind(TREE_INPUTS, {TREES: 1}, grid=_TREE_GRID),
}


class _Kinds(Mapping[str, Kind]):
    """Every kind by its name. Any `module:name` is the user's estimator.

    The published kinds are imported only for a name that is neither that nor a production one.
    """

    def __getitem__(self, name: str) -> Kind:
        if ":" in name:
            return Kind(ESTIMATOR_INPUTS, {ESTIMATOR: 1})
        return _PRODUCTION_KINDS.get(name) or published("kinds")[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*_PRODUCTION_KINDS, *published("kinds")])

    def __len__(self) -> int:
        return len(_PRODUCTION_KINDS) + len(published("kinds"))


KINDS = _Kinds()
_RULE_KIND = Kind((), {})

# Validation chose these. `visitor` has the fewest positive examples, and so keeps the smallest trees.
_TARGET_PRESETS: dict[Target, dict[str, Any]] = {
    Target.VISITOR: {"idle_weight": 0.3},
    Target.SESSION: {"leaves": 32, "leaf_examples": 20, "column_share": 0.3, "shrinkage": 0.06, "leaf_penalty": 100.0},
    Target.CHURN: {"leaves": 16, "column_share": 0.3, "shrinkage": 0.05, "random_splits": True, "idle_weight": 0.1},
    Target.CUSTOMER: {"column_share": 0.3, "random_splits": True},
}


def resolved(settings: Recipe, target: Target, model: str | None = None, **changes: Any) -> Recipe:
    """Return the recipe to fit: the model's preset, overridden by the keys that the user set, and then by `changes`.

    `model` defaults to the one in `settings`, where `churn` and `customer` have trees unless the user chose another.
    Any code that the recipe names is copied into it and tried out.
    """
    if settings.parameters and not settings.has_estimator and model is None:
        raise UserError(
            f'[training.parameters] is for an estimator of your own, and the model is "{settings.model}".\n'
            'Set model = "module:name" under [training], or remove the parameters.'
        )
    model = model or (settings.model if target.is_essential or "model" in settings.model_fields_set else TREES)
    if model != RULE and model not in KINDS:
        raise UserError(
            f'Unknown model "{model}". Choose from: {listing([*KINDS, RULE])}.\n'
            'Or name an estimator as "module:name", such as "sklearn.linear_model:LogisticRegression".'
        )
    kind = _RULE_KIND if model == RULE else KINDS[model]
    preset: dict[str, Any] = dict(kind.preset) | _TARGET_PRESETS[target]
    keys: dict[str, Any] = preset | settings.model_dump(exclude_unset=True) | changes | {"model": model}
    keys.setdefault("length_limit", kind.length_limits.get(keys.get("merging", "none")))

    ignored = {"cut", "funnel_pages", "funnel_events"} if target is not Target.SESSION else set()
    if not target.is_essential:
        ignored.add("section")
    if "numbers" not in kind.inputs:
        ignored.add("extra_features")
    if ESTIMATOR not in kind.members or (settings.has_estimator and model != settings.model):
        ignored.add("parameters")
    recipe = Recipe.model_validate({key: value for key, value in keys.items() if key not in ignored})
    return with_current_code(recipe, settings.folder)
