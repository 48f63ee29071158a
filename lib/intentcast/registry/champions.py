"""Keeps a model serving: the rule until something beats it."""

from dataclasses import replace
from datetime import date

from intentcast.config.feature_spec import FeatureSpec
from intentcast.errors import UserError
from intentcast.models.bundle import Bundle
from intentcast.models.rule import RULE, UNFITTED, Rule
from intentcast.registry.registry import EXEMPT, LEAKS, PASSED, Version
from intentcast.registry.store import TrackedRun
from intentcast.schemas import Target
from intentcast.steps.context import Run

THE_GATE = "intentcast"


def answers(version: Version, spec: FeatureSpec) -> bool:
    """Whether it can score these examples. It ignores attributes that were added since, and needs all of its own."""
    if version.is_foreign:
        return False
    own = FeatureSpec.parse(version.tags["question"])
    return set(own.attributes) <= set(spec.attributes) and replace(own, attributes=spec.attributes) == spec


def new_attributes(version: Version, spec: FeatureSpec) -> list[str]:
    """The attributes that it was trained without."""
    return sorted(set(spec.attributes) - set(FeatureSpec.parse(version.tags["question"]).attributes))


def own_champion(run: Run, target: Target) -> Version | None:
    """The champion, unless someone has put a model of their own in its place."""
    champion = run.registry.champion(target)
    if champion and champion.is_foreign:
        raise UserError(
            f"The {target} champion (version {champion.number} of {run.registry.name(target)}) was not registered by "
            "Intentcast, which can score only with its own models.\n"
            f"Move the alias back with `intentcast rollback --target {target}{run.option} --why ...`."
        )
    return champion


def is_rule(version: Version) -> bool:
    return version.gate == EXEMPT


def register_rule(run: Run, target: Target, rule: Rule, last_day: date | None, bundle: Bundle | None = None) -> Version:
    """Register the rule. It becomes champion unless a network, or a rule that saw later days, is serving.

    `bundle` is the rule with any further files that go with it.
    """
    registry, champion = run.registry, own_champion(run, target)
    tags = {"model": RULE if last_day else UNFITTED, "gate": EXEMPT, "question": str(run.spec)}
    description = "The rule with its fixed coefficients. Its ranks count, and its probabilities do not."
    if last_day:
        tags["last_day"] = str(last_day)
        description = f"A logistic regression on recency, page views and carts, fitted on the logs up to {last_day}."
    version = registry.register(
        target, bundle or Bundle.of(rule), TrackedRun(f"{target} rule", tags, rule.model_dump()), lambda _: description
    )

    if champion is None or not answers(champion, run.spec):
        registry.promote(version, THE_GATE, "The rule serves until a model beats it.")
    elif is_rule(champion) and champion.last_day < version.last_day:
        registry.promote(version, THE_GATE, "The rule, fitted on later days.")
    return version


def serving(run: Run, target: Target, day: date) -> Version:
    """The champion. If it saw days after `day`, the latest accepted version that did not."""
    champion = own_champion(run, target)
    if champion and not answers(champion, run.spec):
        raise UserError(
            f"The {target} champion (version {champion.number}) was trained with other settings for the "
            "outcome, events, sessions, features or customers.\nChange them back, or retrain with `intentcast run`."
        )
    if champion and champion.gate == LEAKS:
        raise UserError(
            f"The {target} champion (version {champion.number}) failed the leak check, and its alias was set by hand.\n"
            f"Undo that with `intentcast rollback --target {target}{run.option} --why ...`."
        )
    if champion and champion.last_day <= day:
        return champion

    def accepted(version: Version) -> bool:
        approved = "promoted_at" in version.tags or (version.gate == PASSED and run.site.gate.promotion == "automatic")
        return is_rule(version) or (approved and "rolled_back_at" not in version.tags)

    earlier = [v for v in run.registry.versions(target) if answers(v, run.spec) and v.last_day <= day and accepted(v)]
    if champion and earlier:
        version = max(earlier, key=lambda version: (version.last_day, version.number))
    else:
        version = register_rule(run, target, Rule(), None)
    if champion:
        run.warn(
            f"The {target} champion has seen days after {day}, so version {version.number} ({version.model}) "
            f"scores it. `intentcast train --until {day}` makes a model for that day."
        )
    return version
