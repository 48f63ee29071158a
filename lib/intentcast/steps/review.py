"""`review`, `promote` and `rollback`. They start no Spark and take no lease, so they work during a night."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.locations import AnyPath, write_file
from intentcast.registry.access import open_registry
from intentcast.registry.promotion import check_decision, decider, find_version, previous_champion
from intentcast.registry.registry import CARD, COMPARISON, REFUSED
from intentcast.reporting.page import TextTable
from intentcast.results import ModelReview, Promotion
from intentcast.run import feature_spec, outcome_key
from intentcast.schemas import Target
from intentcast.storage.warehouse import Warehouse


def review(
    site: Site, targets: Collection[Target], number: int | None = None, outcome: str | None = None
) -> list[ModelReview]:
    """Return, for each target that has a model, a version with its test results. Its model card is saved too."""
    registry, reviews = open_registry(site, outcome, only_reading=True), []
    for target in [target for target in targets if registry.versions(target)] or list(targets)[:1]:
        champion, version = registry.champion(target), find_version(registry, target, number)
        found = ModelReview(
            registry.name(target), target, version, champion, registry.versions(target), registry.history(target)
        )
        if not version.is_rule:
            tested = json.loads(registry.file(version, COMPARISON))
            name = "-".join(filter(None, (outcome_key(site, outcome), target, str(version.number))))
            found = replace(
                found,
                verdict=tested["verdict"],
                comparison=TextTable(tested["header"], tested["rows"]),
                provenance=tested.get("provenance", ""),
                card=_write_card(Warehouse(site.warehouse.path), f"{name}.html", registry.file(version, CARD)),
            )
        reviews.append(found)
    return reviews


def promote(
    site: Site,
    target: Target,
    number: int | None,
    why: str,
    by: str | None = None,
    force: bool = False,
    outcome: str | None = None,
) -> Promotion:
    """Make a version the champion. `force` overrules the gate, but never a leak."""
    registry = open_registry(site, outcome)
    champion, version = registry.champion(target), find_version(registry, target, number)
    check_decision(feature_spec(site, outcome_key(site, outcome)), version, why)
    if not registry.is_champion(version):
        if version.gate == REFUSED and not force:
            raise UserError(
                f"The gate refused version {version.number}. {version.tags.get('gate_reasons', '')}\n"
                "To promote it all the same, add --force."
            )
        registry.promote(version, decider(by), f"Against the gate: {why}" if version.gate == REFUSED else why)
    return Promotion(version, champion)


def rollback(site: Site, target: Target, why: str, by: str | None = None, outcome: str | None = None) -> Promotion:
    """Undo the last promotion."""
    registry = open_registry(site, outcome)
    champion = registry.champion(target)
    if champion is None or (number := previous_champion(registry, champion)) is None:
        raise UserError(
            f"There is no earlier {target} champion to go back to.\nChoose a version with `intentcast promote`."
        )
    version = find_version(registry, target, number)
    check_decision(feature_spec(site, outcome_key(site, outcome)), version, why)
    registry.roll_back(version, decider(by), why)
    return Promotion(version, champion, is_rollback=True)


def _write_card(warehouse: Warehouse, name: str, html: str) -> AnyPath:
    """Write the card into the warehouse or, for a reviewer who may only read that, into a temporary folder."""
    card = warehouse.root / "cards" / name
    try:
        write_file(card, html.encode())
    except OSError:
        card = Path(mkdtemp(prefix="intentcast-"), name)
        write_file(card, html.encode())
    return card
