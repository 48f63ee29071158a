"""The promotion policy: when a version becomes champion, and which one a rollback returns to."""

import getpass

from intentcast.config.feature_spec import FeatureSpec
from intentcast.errors import UserError, listing
from intentcast.models.rule import UNFITTED
from intentcast.registry.access import registry_of
from intentcast.registry.champions import THE_GATE, can_score, has_recipe, recipe_of
from intentcast.registry.registry import LEAKS, PASSED, Registry, Version
from intentcast.run import Run
from intentcast.schemas import Target

_LONGEST_REASON = 1000


def promote_if_due(run: Run, version: Version, challenged: Version) -> str:
    """Promote a new version if the gate, the settings and the champion's age allow it. Return what was decided."""
    registry, target = registry_of(run), version.target
    # Someone may have chosen another champion while this version was training.
    champion = registry.champion(target) or challenged
    stays = f"Version {champion.number} ({champion.model}) stays champion"
    if version.gate != PASSED:
        return f"The gate refused version {version.number}. {version.tags['gate_reasons']} {stays}."

    # A tested fit has seen fewer days than its training run. That counts only against a newer fit of the same recipe.
    is_fresher = champion.last_day > version.last_day and has_recipe(champion, run.spec, recipe_of(version))
    if is_fresher or champion.tested_until > version.tested_until:
        return f"Version {version.number} passed the gate. {stays}, since it has seen later days."
    if run.site.gate.promotion == "manual" or champion.number != challenged.number:
        command = f"intentcast promote --target {target}{registry.option} --version {version.number} --why ..."
        return f"Version {version.number} passed the gate. {stays} until someone runs: {command}"
    registry.promote(version, THE_GATE, "It passed the gate.")
    return f"Version {version.number} passed the gate, and is the {target} champion{run.suffix}."


def previous_champion(registry: Registry, champion: Version) -> int | None:
    """Return the number of the version to roll back to. Promotions are a stack, so each rollback goes further."""
    usable = {one.number for one in registry.versions(champion.target) if one.gate != LEAKS and not one.is_foreign}
    served: list[int] = []
    for decision in registry.history(champion.target):
        if decision.before is not None and decision.before in usable and served[-1:] != [decision.before]:
            served.append(decision.before)
        if decision.action == "promoted" and decision.after in usable:
            served.append(decision.after)
        elif decision.action == "rolled_back" and served[-1:] == [decision.before]:
            served.pop()
    # The champion is on top, unless it was set by hand in MLflow.
    return next((number for number in reversed(served) if number != champion.number), None)


def find_version(registry: Registry, target: Target, number: int | None) -> Version:
    """Return the version with this number, or else the newest. Raise unless Intentcast registered it."""
    versions = {version.number: version for version in registry.versions(target)}
    if not versions:
        raise UserError(f"There is no {target} model yet.\nMake one with `intentcast train`.")
    if number is not None and number not in versions:
        raise UserError(f"There is no version {number} of the {target} model. It has: {listing(reversed(versions))}.")
    own = {one.number: one for one in versions.values() if not one.is_foreign}
    if not own or (number is not None and number not in own):
        raise UserError(
            f"Version {number or max(versions)} of the {target} model was not registered by Intentcast, which can "
            "score only with its own models.\nChoose another, or make one with `intentcast train`."
        )
    # A night that no model may score registers the unfitted rule. It is not "the newest" unless it is champion.
    meant = [one.number for one in own.values() if one.model != UNFITTED or registry.is_champion(one)]
    return own[number or max(meant or own)]


def check_decision(spec: FeatureSpec, version: Version, why: str) -> None:
    """Raise unless a person may make this version the champion, for this reason."""
    if not 0 < len(why.strip()) <= _LONGEST_REASON:
        raise UserError(f"Give a reason of up to {_LONGEST_REASON:,} characters with --why.")
    if not can_score(version, spec):
        raise UserError(
            f"Version {version.number} was trained with other settings for the outcome, events, sessions, "
            "features or customers, so it cannot serve.\nChange them back, or train a new version."
        )


def decider(by: str | None) -> str:
    """Return the name to record with a decision: `by`, or else the operating system's user name."""
    try:
        return by or getpass.getuser()
    except (KeyError, OSError) as error:
        raise UserError("This account has no name. Say who you are with --by.") from error
