"""Prints what `init` found."""

from collections.abc import Mapping
from typing import Any

from intentcast.cli.console import say
from intentcast.config.event_mapping import EventMapping
from intentcast.config.site import Site
from intentcast.errors import listing
from intentcast.ingest.discovery.survey import Readiness, Survey
from intentcast.results import InitResult


def render_init(result: InitResult) -> None:
    _say_sources(result.sources, result.site, result.assumed_zone)
    _say_counts(result.survey, result.has_only_orders)
    for warning in result.warnings:
        _line("Warning", warning)
    if result.has_only_orders:
        say("\nThere are only orders and no visits, so customers are scored, and visitors and sessions are not.")
    else:
        _say_mapping(result.mapping, result.site)
        _say_readiness(result.readiness, result.survey, result.site, result.mapping)
    say(f"\nWrote {result.config}. Check it, and then run: intentcast run -c {result.config}")


def _line(label: str, text: str) -> None:
    say(f"{label + ':':<15}{text}")


def _say_sources(sources: Mapping[str, dict[str, Any]], site: Site, assumed_zone: bool) -> None:
    if site.logs.is_absent:
        sources = {name: source for name, source in sources.items() if name != "logs"}
    else:
        _line("Format", site.logs.format)
    for name, source in sources.items():
        _line(f"{name.capitalize()} at", source["path"])
        if "columns" in source:
            _line("  Columns", listing(f"{key} = {_names(column)}" for key, column in source["columns"].items()))
        if source.get("line_items"):
            _line("  Rows", "lines of orders, whose values add up")
        if source["date_order"]:
            _line("  Dates", "day first" if source["date_order"] == "dmy" else "month first")
    _line("Time zone", site.logs.timezone + (" (assumed; set the site's own)" if assumed_zone else ""))


def _names(columns: object) -> str:
    return " or else ".join(map(str, columns)) if isinstance(columns, list) else str(columns)


def _counted(counts: Mapping[str, int]) -> str:
    return listing(f"{name[:60]} {count:,}" for name, count in counts.items())


def _say_counts(found: Survey, has_only_orders: bool) -> None:
    if found.days:
        run = "" if has_only_orders else f"; {len(found.longest_run):,} in a row up to {found.longest_run[-1]}"
        _line("Days", f"{len(found.days):,}, from {found.days[0]} to {found.days[-1]}{run}")
    if found.accepted or not found.orders:
        _line("Visitors", f"{found.visitors:,}")
        _line("Events", f"{found.accepted:,}" + (f" ({_counted(found.events)})" if found.events else ""))
    if found.orders:
        _line("Orders", f"{found.orders:,} rows")
    rejected = sum(found.rejected.values())
    reasons = f" ({_counted(found.rejected)})" if rejected else ""
    _line("Rejected rows", f"{rejected:,}{reasons}, before duplicates and bots")


def _say_mapping(mapping: EventMapping, site: Site) -> None:
    outcome = [*mapping.outcome_events, *(["the orders file"] if site.orders else [])]
    _line("Page views", listing(mapping.views) or "none found. Name them as page_view under [events].")
    _line("Carts", listing(mapping.carts) or "none found. If there are any, name them as cart under [events].")
    _line("Outcome", listing(outcome) or "none found. Name its events or pages under [outcome].")


def _say_readiness(models: list[Readiness], found: Survey, site: Site, mapping: EventMapping) -> None:
    say()
    if not found.accepted:
        say("No row is an event yet. The rejected rows above say why.")
        return
    if not mapping.views or not (mapping.outcome_events or found.orders):
        say("Nothing can be trained or published without page views and an outcome.")
        return
    for model in models:
        needs = {
            "days in a row": (len(found.longest_run), model.days_needed),
            "buyers before the test period": (model.training_buyers, site.gate.training_buyers),
            "buyers in it": (model.test_buyers, site.gate.test_buyers),
        }
        enough = all(have >= needed for have, needed in needs.values())
        verdict = "enough data to train it" if enough else "not enough data to train it, so the rule will rank"
        counts = listing(f"{what} {have:,} ({needed:,} needed)" for what, (have, needed) in needs.items())
        _line(f"{model.model.capitalize()} model", verdict)
        _line("  Found", counts)
    say("Training counts only buyers who were seen before they bought, so it may find fewer.")
