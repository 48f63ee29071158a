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
from intentcast.ingest.discovery.guessing import guess_event_mapping
from intentcast.ingest.discovery.survey import Readiness, Survey, readiness, survey, surveyed
from intentcast.sources.cleaning import clean
from intentcast.sources.files import LogFile, list_files
from intentcast.sources.formats import format_of
from intentcast.sources.orders import read_orders
from intentcast.spark import union


def inspect_logs(site: Site, given_spark: SparkSession | None) -> tuple[Survey, EventMapping, list[Readiness]]:
    """Return the logs' row counts, a guessed event mapping, and the amount of training data for each model."""
    with settings_restored(site.spark, given_spark):
        spark = start_spark(site.spark, given=given_spark)
        parts = [format_of(site).read(spark, log_files(site), site.logs)]
        if site.orders:
            parts.append(read_orders(spark, list_files(site.orders.path, "orders"), site))
        rows = surveyed(clean(union(parts), site.logs.timezone, datetime.now(UTC))).persist()
        try:
            found = survey(rows)
            mapping = guess_event_mapping(found.events, format_of(site).mapping)
            models = readiness(rows, list(mapping.outcome_events), found.longest_run[-1], site) if found.days else []
        finally:
            rows.unpersist()
    return found, mapping, models


def log_files(site: Site) -> list[LogFile]:
    """Return the site's log files, without those that a later export supersedes."""
    files = list_files(site.logs.path, outside=site.warehouse.path)
    superseded = format_of(site).superseded([file.name for file in files])
    return [file for file in files if file.name not in superseded]


def settings_for(
    sources: Mapping[str, dict[str, Any]], site: Site, mapping: EventMapping, folder: Path
) -> dict[str, dict[str, Any]]:
    """Return the tables of a site.toml in `folder`."""
    settings = {
        name: source | {"path": source["path"] if "://" in source["path"] else os.path.relpath(source["path"], folder)}
        for name, source in sources.items()
    }
    if site.customers:
        settings["customers"]["attributes"] = []
    # A tracker's standard names are kept, since some may not have occurred yet. A table gets only the observed names.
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
