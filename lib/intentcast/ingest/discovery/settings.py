"""Reads logs with detected settings, and completes those settings from what the logs hold."""

import os.path
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from intentcast.cluster import settings_restored, start_spark
from intentcast.config.event_mapping import EventMapping
from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.ingest.discovery.guessing import guess_event_mapping, sample_of, with_actions
from intentcast.ingest.discovery.survey import Survey, survey
from intentcast.ingest.discovery.trial import check_survey, doubt_about_visitors
from intentcast.ingest.only_orders import holds_only_orders
from intentcast.sources.cleaning import clean
from intentcast.sources.files import LogFile, list_files
from intentcast.sources.formats import format_of
from intentcast.sources.orders import read_orders
from intentcast.spark import union


def inspect_logs(site: Site, given_spark: SparkSession | None) -> tuple[Survey, EventMapping, list[str]]:
    """Return the logs' row counts, a guessed event mapping and any warnings. Raise if the settings make no sense."""
    log_format, files = format_of(site), [] if site.logs.is_absent else _log_files(site)
    with settings_restored(site.spark, given_spark):
        spark = start_spark(site.spark, given=given_spark)
        parts = [log_format.read(spark, files, site.logs)] if files else []
        if site.orders:
            parts.append(read_orders(spark, list_files(site.orders.path, "orders", site.warehouse.path), site))
        found = survey(clean(union(parts), site.logs.timezone, datetime.now(UTC)), log_format.mapping.outcome_events)
        check_survey(found, site)
        warnings = log_format.warnings(spark, files, site.logs)
    usual = log_format.mapping
    if site.logs.columns and isinstance(pair := site.logs.columns.event, list):
        usual = with_actions(usual, sample_of(max(files, key=lambda file: file.size)), *pair)
    if doubt := doubt_about_visitors(found):
        warnings.append(f"{doubt} Check what identifies the visitor.")
    return found, guess_event_mapping(found.events, usual), warnings


def has_only_orders(site: Site, found: Survey, mapping: EventMapping) -> bool:
    """Return whether the surveyed logs hold only orders."""
    counts = (sum(found.events[name] for name in names) for names in (mapping.views, mapping.outcome_events))
    return holds_only_orders(site.logs, found.accepted, *counts)


def _log_files(site: Site) -> list[LogFile]:
    """Return the site's log files, without the orders, the customers and those that a later export supersedes."""
    sides = {file.uri for side in (site.orders, site.customers) if side for file in list_files(side.path)}
    files = [file for file in list_files(site.logs.path, outside=site.warehouse.path) if file.uri not in sides]
    superseded = format_of(site).superseded([file.name for file in files])
    if len(superseded) == len(files):
        raise UserError(
            f"No logs have been delivered to {site.logs.path} yet.\nWait for the first, or name another place."
        )
    return [file for file in files if file.name not in superseded]


def settings_for(
    sources: Mapping[str, dict[str, Any]], site: Site, mapping: EventMapping, folder: Path, only_orders: bool
) -> dict[str, dict[str, Any]]:
    """Return the tables of a site.toml in `folder`."""
    settings = {name: dict(source) for name, source in sources.items()}
    for source in settings.values():
        if "path" in source and "://" not in source["path"]:
            source["path"] = os.path.relpath(source["path"], folder)
    if site.customers:
        settings["customers"]["attributes"] = []
    settings["warehouse"] = {"path": "warehouse/"}
    if only_orders:
        settings["predictions"] = {"targets": ["customer"]}
    if site.logs.is_absent:
        return settings
    # A tracker's standard names are kept, since some may not have occurred yet.
    own = format_of(site).standard_names or format_of(site).mapping

    def names(usual: tuple[str, ...], seen: tuple[str, ...]) -> list[str]:
        return list(dict.fromkeys(usual + seen))

    return settings | {
        "events": {
            "page_view": names(own.page_views, mapping.page_views) or None,
            "cart": names(own.carts, mapping.carts) or None,
            "screen_view": names(own.screen_views, mapping.screen_views) if mapping.screen_views else None,
            "ping": names(own.pings, mapping.pings) if mapping.pings else None,
            "refund": names(own.refunds, mapping.refunds) if mapping.refunds else None,
            "cart_removal": names(own.cart_removals, mapping.cart_removals) if mapping.cart_removals else None,
            "cart_view": names(own.cart_views, mapping.cart_views) if mapping.cart_views else None,
        },
        "outcome": {"events": names(own.outcome_events, mapping.outcome_events)},
        "sessions": {"gap_minutes": site.sessions.gap_minutes, "bots": site.sessions.bots},
    }
