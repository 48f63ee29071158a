"""Chooses the version that scores a day. The rule serves until a model beats it."""

import logging
from dataclasses import replace
from datetime import date

from intentcast.config.feature_spec import FeatureSpec
from intentcast.config.recipe import Recipe
from intentcast.errors import UserError, listing
from intentcast.models.bundle import Bundle
from intentcast.models.rule import RULE, UNFITTED, Rule
from intentcast.registry.access import registry_of
from intentcast.registry.registry import EXEMPT, LEAKS, PASSED, Registry, Version
from intentcast.registry.store import TrackedRun
from intentcast.run import Run
from intentcast.schemas import Target

THE_GATE = "intentcast"

log = logging.getLogger(__name__)


def can_score(version: Version, spec: FeatureSpec) -> bool:
    """Return whether the version can score examples of this spec. Attributes that were added since do not matter."""
    if version.is_foreign:
        return False
    own = FeatureSpec.parse(version.tags["question"])
    return set(own.attributes) <= set(spec.attributes) and replace(own, attributes=spec.attributes) == spec


def new_attributes(version: Version, spec: FeatureSpec) -> list[str]:
    """Return the customer attributes that the version was trained without."""
    return sorted(set(spec.attributes) - set(FeatureSpec.parse(version.tags["question"]).attributes))


def recipe_of(version: Version) -> Recipe:
    """Return the recipe that the version was trained with."""
    return Recipe.model_validate_json(version.tags["recipe"])


def has_recipe(version: Version, spec: FeatureSpec, recipe: Recipe) -> bool:
    """Return whether training the version again on examples of this spec would be the same as training `recipe`."""
    if version.is_rule or not can_score(version, spec):
        return False
    return recipe_of(version) == recipe and not new_attributes(version, spec)


def own_champion(registry: Registry, target: Target) -> Version | None:
    """Return the champion, if any. Raise if it is a model that Intentcast did not register."""
    champion = registry.champion(target)
    if champion and champion.is_foreign:
        raise UserError(
            f"The {target} champion (version {champion.number} of {registry.name(target)}) was not "
            "registered by Intentcast, which can score only with its own models.\n"
            f"Move the alias back with `intentcast rollback --target {target}{registry.option} --why ...`."
        )
    return champion


def usable_champion(registry: Registry, spec: FeatureSpec, target: Target) -> Version | None:
    """Return the champion, if any. Raise if it must not score examples of this spec."""
    champion = own_champion(registry, target)
    if champion and not can_score(champion, spec):
        raise UserError(
            f"The {target} champion (version {champion.number}) was trained with other settings for the "
            "outcome, events, sessions, features or customers.\nChange them back, or retrain with `intentcast run`."
        )
    if champion and champion.gate == LEAKS:
        raise UserError(
            f"The {target} champion (version {champion.number}) failed the leak check, and its alias was set by hand.\n"
            f"Undo that with `intentcast rollback --target {target}{registry.option} --why ...`."
        )
    return champion


def register_rule(run: Run, target: Target, rule: Rule, last_day: date | None, bundle: Bundle | None = None) -> Version:
    """Register the rule. It becomes champion unless a network, or a rule that saw later days, is serving.

    `bundle` is the rule with any further files that go with it.
    """
    registry, champion = registry_of(run), own_champion(registry_of(run), target)
    tags = {"model": RULE if last_day else UNFITTED, "gate": EXEMPT, "question": str(run.spec)}
    description = "The rule with its fixed coefficients. Its ranking is usable, but its probabilities are not."
    if last_day:
        tags["last_day"] = str(last_day)
        description = f"A logistic regression on {listing(rule.inputs)}, fitted on the logs up to {last_day}."
    version = registry.register(
        target, bundle or Bundle.of(rule), TrackedRun(f"{target} rule", tags, rule.model_dump()), lambda _: description
    )

    if champion is None or not can_score(champion, run.spec):
        registry.promote(version, THE_GATE, "The rule serves until a model beats it.")
    elif champion.is_rule and champion.last_day < version.last_day:
        registry.promote(version, THE_GATE, "The rule, fitted on later days.")
    return version


def serving_versions(run: Run, day: date) -> dict[str, dict[Target, Version]]:
    """Return every outcome's versions. They are looked up once, so an alias that moves at night changes nothing."""
    return {
        name: {target: version for target in one.targets if (version := serving(one, target, day))}
        for name, one in run.outcomes.items()
    }


def lacks_a_model(run: Run) -> bool:
    """Return whether the run's outcome has yet to be trained, so that a night would make do with the unfitted rule."""
    targets = [target for target in run.targets if target.is_essential]
    return any(registry_of(run).champion(target) is None for target in targets)


def serving(run: Run, target: Target, day: date) -> Version | None:
    """Return the champion or, if it has seen days after `day`, the latest accepted version that has not.

    Failing that, an essential target gets the unfitted rule, and any other is skipped.
    """
    if not target.is_essential and not ((held := own_champion(registry_of(run), target)) and can_score(held, run.spec)):
        say = run.warn if held else log.info
        say(f"The {target} target is skipped, since it has no model for these settings. `intentcast train` makes one.")
        return None
    champion = usable_champion(registry_of(run), run.spec, target)
    if champion and champion.last_day <= day:
        return champion

    def accepted(version: Version) -> bool:
        approved = "promoted_at" in version.tags or (version.gate == PASSED and run.site.gate.promotion == "automatic")
        return version.is_rule or (approved and "rolled_back_at" not in version.tags)

    earlier = [
        v for v in registry_of(run).versions(target) if can_score(v, run.spec) and v.last_day <= day and accepted(v)
    ]
    version = max(earlier, key=lambda one: (one.last_day, one.number)) if champion and earlier else None
    if version is None and target.is_essential:
        version = register_rule(run, target, Rule(), None)
    if champion:
        instead = f"version {version.number} ({version.model}) scores it" if version else "that target is skipped"
        run.warn(
            f"The {target} champion has seen days after {day}, so {instead}. "
            f"`intentcast train --until {day}` makes a model for that day."
        )
    return version
