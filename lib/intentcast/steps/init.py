"""`intentcast init`: looks at the logs, says what it found and writes site.toml."""

import os.path
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from pyspark.sql import DataFrame

from intentcast.cluster import start_spark
from intentcast.config.event_mapping import EventMapping
from intentcast.config.site import Site
from intentcast.config.sources import zone_suggestion
from intentcast.config.write import site_toml
from intentcast.console import say
from intentcast.errors import UserError, listing
from intentcast.ingest.discovery.detection import detect
from intentcast.ingest.discovery.guessing import guess_event_mapping
from intentcast.ingest.discovery.survey import Readiness, Survey, readiness, survey, surveyed
from intentcast.sources.cleaning import clean
from intentcast.sources.files import LogFile, list_files
from intentcast.sources.formats import format_of
from intentcast.sources.formats.access_log import hides_its_clients
from intentcast.sources.orders import read_orders
from intentcast.spark import union

_ONE_ADDRESS = (
    "The requests come from private addresses, such as a load balancer's, so people with the same browser "
    'are one visitor. Log "$http_x_forwarded_for" after the agent, or set cookie under [logs].'
)


def init(
    logs: str,
    config: Path,
    force: bool = False,
    log_format: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
) -> None:
    _check_options(config, force, timezone, date_order)
    folder = config.resolve().parent
    sources = detect(_absolute(logs), str(folder / "warehouse"), log_format)
    sources["logs"]["timezone"] = timezone or "UTC"
    for source in sources.values():
        source["date_order"] = source.get("date_order") or date_order
    sources["logs"]["date_order"] = date_order or sources["logs"]["date_order"]
    site = Site.model_validate(sources | {"warehouse": {"path": "warehouse"}}, context={"folder": folder})

    rows = _rows(site).persist()
    try:
        found = survey(rows)
        mapping = guess_event_mapping(found.events, format_of(site).mapping)
        outcome = list(mapping.outcome_events)
        models = readiness(rows, outcome, found.longest_run[-1], site) if found.days else []
    finally:
        rows.unpersist()

    _write(config, _settings(sources, site, mapping, folder))
    _say_sources(sources, site, assumed_zone=timezone is None)
    _say_counts(found)
    if site.logs.format == "access_log" and all(map(hides_its_clients, _log_files(site))):
        _line("Warning", _ONE_ADDRESS)
    _say_mapping(mapping, site)
    _say_readiness(models, found, site, mapping)
    say(f"\nWrote {config}. Check it, and then: intentcast run -c {config}")


def _check_options(config: Path, force: bool, timezone: str | None, date_order: str | None) -> None:
    if os.path.lexists(config) and not force:
        raise UserError(f"{config} exists already.\nName another file with -c, or replace it with --force.")
    if timezone is not None and timezone not in available_timezones():
        raise UserError(f'There is no zone "{timezone}". {zone_suggestion(timezone)}')
    if date_order not in (None, "dmy", "mdy"):
        raise UserError(f'--date-order is "dmy" (day first) or "mdy" (month first), not "{date_order}".')


def _absolute(location: str) -> str:
    path = location.removeprefix("file://")
    return location if "://" in path else str(Path(path).expanduser().resolve())


def _log_files(site: Site) -> list[LogFile]:
    files = list_files(site.logs.path, outside=site.warehouse.path)
    superseded = format_of(site).superseded([file.name for file in files])
    return [file for file in files if file.name not in superseded]


def _rows(site: Site) -> DataFrame:
    spark = start_spark(site.spark)
    parts = [format_of(site).read(spark, _log_files(site), site.logs)]
    if site.orders:
        parts.append(read_orders(spark, list_files(site.orders.path, "orders"), site))
    return surveyed(clean(union(parts), site.logs.timezone, datetime.now(UTC)))


def _settings(
    sources: Mapping[str, dict[str, Any]], site: Site, mapping: EventMapping, folder: Path
) -> dict[str, dict[str, Any]]:
    settings = {
        name: source | {"path": source["path"] if "://" in source["path"] else os.path.relpath(source["path"], folder)}
        for name, source in sources.items()
    }
    if site.customers:
        settings["customers"]["attributes"] = []
    # A tracker's own names stay, since some may not have occurred yet. A table has only what was seen.
    own = EventMapping((), (), ()) if site.logs.format == "table" else format_of(site).mapping

    def names(usual: tuple[str, ...], seen: tuple[str, ...]) -> list[str]:
        return list(dict.fromkeys(usual + seen))

    return settings | {
        "warehouse": {"path": "warehouse/"},
        "events": {
            "page_view": names(own.page_views, mapping.page_views) or None,
            "cart": names(own.carts, mapping.carts) or None,
            "screen_view": names(own.screen_views, mapping.screen_views) if mapping.screen_views else None,
            "ping": names(own.pings, mapping.pings) if mapping.pings else None,
            "refund": names(own.refunds, mapping.refunds) if mapping.refunds else None,
        },
        "outcome": {"events": names(own.outcome_events, mapping.outcome_events)},
        "sessions": {"gap_minutes": site.sessions.gap_minutes, "bots": site.sessions.bots},
    }


def _write(config: Path, settings: Mapping[str, Mapping[str, Any]]) -> None:
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(site_toml(settings), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {config}: {error.strerror}.\nName another file with -c.") from error


def _line(label: str, text: str) -> None:
    say(f"{label + ':':<15}{text}")


def _say_sources(sources: Mapping[str, dict[str, Any]], site: Site, assumed_zone: bool) -> None:
    _line("Format", site.logs.format)
    for name, source in sources.items():
        _line(f"{name.capitalize()} at", source["path"])
        if "columns" in source:
            _line("  Columns", listing(f"{key} = {column}" for key, column in source["columns"].items()))
        if source.get("line_items"):
            _line("  Rows", "lines of orders, whose values add up")
        if source["date_order"]:
            _line("  Dates", "day first" if source["date_order"] == "dmy" else "month first")
    _line("Time zone", site.logs.timezone + (" (assumed; set the site's own)" if assumed_zone else ""))


def _counted(counts: Mapping[str, int]) -> str:
    return listing(f"{name[:60]} {count:,}" for name, count in counts.items())


def _say_counts(found: Survey) -> None:
    if found.days:
        run = f"{len(found.longest_run):,} in a row up to {found.longest_run[-1]}"
        _line("Days", f"{len(found.days):,}, from {found.days[0]} to {found.days[-1]}; {run}")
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
        say("No row can be used. Check the columns and time_format under [logs].")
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
        verdict = "looks enough to train a network" if enough else "too little for a network, so the rule publishes"
        counts = listing(f"{what} {have:,} ({needed:,} needed)" for what, (have, needed) in needs.items())
        _line(f"{model.model.capitalize()} model", verdict)
        _line("  Found", counts)
    say("Training counts only buyers who were seen before they bought, so it may find fewer.")
