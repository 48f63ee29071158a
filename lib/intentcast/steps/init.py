"""`init`: looks at unknown logs, and writes a site.toml for them."""

from __future__ import annotations

import os.path
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import available_timezones

from intentcast.config.site import Site
from intentcast.config.sources import zone_suggestion
from intentcast.config.write import site_toml
from intentcast.errors import UserError
from intentcast.ingest.discovery.detection import detect
from intentcast.ingest.discovery.settings import has_only_orders, inspect_logs, settings_for
from intentcast.ingest.discovery.survey import readiness
from intentcast.ingest.discovery.trial import ids_are_shared
from intentcast.results import InitResult

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SHARED_IDS = (
    'The column "{}" is left out as event_id. Different events share its values, as with a counter, '
    "and would be rejected as duplicates."
)


def init(
    logs: str,
    config: Path,
    force: bool = False,
    log_format: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    spark: SparkSession | None = None,
) -> InitResult:
    """Detect the format and columns of the files at `logs`, write the settings to `config`, and return the findings."""
    _check_options(config, force, timezone, date_order)
    folder = config.resolve().parent
    # A site without logs still has a [logs] table, for its time zone.
    sources: dict[str, dict[str, Any]] = {"logs": {}} | detect(_absolute(logs), str(folder / "warehouse"), log_format)
    sources["logs"]["timezone"] = timezone or "UTC"
    for source in sources.values():
        if "path" in source:
            source["date_order"] = source.get("date_order") or date_order
    main = sources["logs" if "path" in sources["logs"] else "orders"]
    main["date_order"] = date_order or main["date_order"]
    site = _site(sources, folder)

    found, mapping, warnings = inspect_logs(site, spark)
    if "columns" in sources["logs"] and ids_are_shared(found):
        warnings.append(_SHARED_IDS.format(sources["logs"]["columns"].pop("event_id")))
        site = _site(sources, folder)
    only_orders = has_only_orders(site, found, mapping)
    _write(config, settings_for(sources, site, mapping, folder, only_orders))
    models = readiness(found, site) if found.days and not only_orders else []
    return InitResult(config, site, sources, found, mapping, models, timezone is None, warnings, only_orders)


def _site(sources: Mapping[str, Mapping[str, Any]], folder: Path) -> Site:
    return Site.model_validate({**sources, "warehouse": {"path": "warehouse"}}, context={"folder": folder})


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


def _write(config: Path, settings: Mapping[str, Mapping[str, Any]]) -> None:
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(site_toml(settings), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {config}: {error.strerror}.\nName another file with -c.") from error
