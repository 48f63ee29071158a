"""`review`, `promote` and `rollback`. They need no Spark and take no lock, so they work during a night."""

import getpass
import json
from collections.abc import Collection
from pathlib import Path
from tempfile import mkdtemp

from intentcast.config.feature_spec import FeatureSpec
from intentcast.config.site import Site
from intentcast.console import say, show_table
from intentcast.errors import UserError, listing
from intentcast.models.rule import UNFITTED
from intentcast.registry.champions import answers, is_rule
from intentcast.registry.registry import CARD, COMPARISON, LEAKS, REFUSED, Decision, Registry, Version
from intentcast.registry.store import Store
from intentcast.schemas import Target
from intentcast.steps.context import feature_spec, outcome_key
from intentcast.storage.warehouse import IDENTITY, Warehouse

_SHOWN = 10
_LONGEST_REASON = 1000


def open_registry(site: Site, outcome: str | None = None, only_reading: bool = False) -> Registry:
    warehouse = Warehouse(site.warehouse.path)
    if not (warehouse.root / IDENTITY).exists():
        raise UserError(f"There is no warehouse at {warehouse.root} yet.\nStart with `intentcast run`.")
    store = Store(site.tracking, warehouse.root, only_reading)
    return Registry(store, warehouse.identity.id, outcome_key(site, outcome))


def review(site: Site, targets: Collection[Target], number: int | None = None, outcome: str | None = None) -> None:
    registry = open_registry(site, outcome, only_reading=True)
    for target in [target for target in targets if registry.versions(target)] or targets:
        champion, version = registry.champion(target), _find(registry, target, number)
        say(registry.name(target), "bold")
        show_table(
            ("Version", "Model", "Logs up to", "Gate", ""),
            [
                (
                    str(v.number),
                    v.model,
                    v.tags.get("last_day", ""),
                    "not registered by Intentcast" if v.is_foreign else v.gate,
                    "champion" if champion and v.number == champion.number else "",
                )
                for v in registry.versions(target)[-_SHOWN:]
            ],
        )
        if not is_rule(version):
            comparison = json.loads(registry.file(version, COMPARISON))
            say(f"\nVersion {version.number}. {comparison['verdict']}")
            show_table(comparison["header"], comparison["rows"])
            if "provenance" in comparison:
                say(comparison["provenance"])
            name = "-".join(filter(None, (outcome_key(site, outcome), target, str(version.number))))
            card = _write_card(Warehouse(site.warehouse.path), f"{name}.html", registry.file(version, CARD))
            say(f"Its model card: {card}")
        say()
        for one in registry.history(target)[-_SHOWN:]:
            did = "promoted" if one.action == "promoted" else "went back to"
            say(f"{one.at:%Y-%m-%d %H:%M} UTC  {one.by} {did} version {one.after}: {one.why}")
        say()


def _write_card(warehouse: Warehouse, name: str, html: str) -> Path:
    """Into the warehouse or, for a reviewer who may only read that, into a temporary folder."""
    card = warehouse.root / "cards" / name
    try:
        card.parent.mkdir(exist_ok=True)
        card.write_text(html, encoding="utf-8")
    except OSError:
        card = Path(mkdtemp(prefix="intentcast-"), name)
        card.write_text(html, encoding="utf-8")
    return card


def promote(
    site: Site,
    target: Target,
    number: int | None,
    why: str,
    by: str | None = None,
    force: bool = False,
    outcome: str | None = None,
) -> None:
    registry = open_registry(site, outcome)
    champion, version = registry.champion(target), _find(registry, target, number)
    _check(feature_spec(site, outcome_key(site, outcome)), version, why)
    if champion and champion.number == version.number:
        say(f"Version {version.number} is the {target} champion already.")
        return
    if version.gate == REFUSED and not force:
        raise UserError(
            f"The gate refused version {version.number}. {version.tags.get('gate_reasons', '')}\n"
            "To promote it all the same, add --force."
        )
    registry.promote(version, _who(by), f"Against the gate: {why}" if version.gate == REFUSED else why)
    say(f"Version {version.number} is the {target} champion from the next night on.")


def rollback(site: Site, target: Target, why: str, by: str | None = None, outcome: str | None = None) -> None:
    registry = open_registry(site, outcome)
    champion = registry.champion(target)
    usable = {one.number for one in registry.versions(target) if one.gate != LEAKS and not one.is_foreign}
    number = _before(registry.history(target), champion.number, usable) if champion else None
    if number is None:
        raise UserError(
            f"There is no earlier {target} champion to go back to.\nChoose a version with `intentcast promote`."
        )
    version = _find(registry, target, number)
    _check(feature_spec(site, outcome_key(site, outcome)), version, why)
    registry.roll_back(version, _who(by), why)
    say(f"Version {version.number} ({version.model}) is the {target} champion again.")


def _before(history: list[Decision], champion: int, usable: set[int]) -> int | None:
    """Promotions pile up and rollbacks take them off, so a second rollback goes further back."""
    served: list[int] = []
    for decision in history:
        if decision.before is not None and decision.before in usable and served[-1:] != [decision.before]:
            served.append(decision.before)
        if decision.action == "promoted" and decision.after in usable:
            served.append(decision.after)
        elif decision.action == "rolled_back" and served[-1:] == [decision.before]:
            served.pop()
    # The champion is on top, unless it was set by hand in MLflow.
    return next((number for number in reversed(served) if number != champion), None)


def _who(by: str | None) -> str:
    try:
        return by or getpass.getuser()
    except (KeyError, OSError) as error:
        raise UserError("This account has no name. Say who you are with --by.") from error


def _find(registry: Registry, target: Target, number: int | None) -> Version:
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
    # A night that no model may score registers the unfitted rule for itself, and nobody means that by "the newest".
    champion = registry.champion(target)
    meant = [
        one.number for one in own.values() if one.model != UNFITTED or (champion and one.number == champion.number)
    ]
    return own[number or max(meant or own)]


def _check(spec: FeatureSpec, version: Version, why: str) -> None:
    if not 0 < len(why.strip()) <= _LONGEST_REASON:
        raise UserError(f"Give a reason of up to {_LONGEST_REASON:,} characters with --why.")
    if not answers(version, spec):
        raise UserError(
            f"Version {version.number} was trained with other settings for the outcome, events, sessions, "
            "features or customers, so it cannot serve.\nChange them back, or train a new version."
        )
