"""Reads site.toml and the environment into a `Site`, and explains validation errors."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from intentcast.config.section import Section
from intentcast.config.segments import Segments, SegmentTable
from intentcast.config.site import Site
from intentcast.errors import UserError, suggestion


class _SiteFromEnvironment(BaseSettings, Site):  # type: ignore[misc]
    """Gives pydantic-settings the shape of a site, so that INTENTCAST_LOGS__PATH finds its key."""


def load_site(path: Path | str, environment: bool = True, tables: Mapping[str, str] = {}) -> Site:
    """Return the settings in `path`, overridden by INTENTCAST_ variables if `environment`. Raise if invalid.

    `tables` names a table to read for `logs`, `orders` or `customers`, whatever their settings name.
    """
    path = Path(path)
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if environment:
            source = EnvSettingsSource(_SiteFromEnvironment, env_prefix="INTENTCAST_", env_nested_delimiter="__")
            settings = _merged(settings, source())
        for section, table in tables.items():
            settings = _merged(settings, {section: {"table": table}})
            settings[section].pop("path", None)
        return Site.model_validate(settings, context={"folder": path.resolve().parent})
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}.\n"
            "Name your settings with -c, or write them with `intentcast init LOGS`."
        ) from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from error
    except SettingsError as error:
        raise UserError(f"An INTENTCAST_ variable is not valid JSON: {error}.") from error
    except ValidationError as error:
        # A misspelt key also shows as a missing one, so only the spelling error is reported.
        faults = [fault for fault in error.errors() if fault["type"] == "extra_forbidden"] or error.errors()
        raise UserError("\n".join(dict.fromkeys(_error_message(fault, path) for fault in faults))) from error


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    tables = {
        key: _merged(base[key], value)
        for key, value in over.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | over | tables


def _descend(fault: ErrorDetails) -> tuple[type[Section], list[str], list[int | str]]:
    """Return the innermost table of a validation error, the names that lead to it, and the rest of its location."""
    section: type[Section] = Site
    tables: list[str] = []
    rest = list(fault["loc"])
    while rest:
        field = section.model_fields.get(str(rest[0]))
        kind = field.annotation if field else SegmentTable if section is Segments and not _is_stray_key(fault) else None
        inner = next((k for k in (kind, *get_args(kind)) if isinstance(k, type) and issubclass(k, Section)), None)
        # In a table of tables, such as [outcomes], the next part of the location is the user's own name.
        # In a list of tables it is a position.
        depth = 2 if get_origin(kind) in (dict, tuple) else 1
        if inner is None or len(rest) < depth:
            break
        section, tables, rest = (
            inner,
            [*tables, *(part for part in rest[:depth] if isinstance(part, str))],
            rest[depth:],
        )
    return section, tables, rest


def _is_stray_key(fault: ErrorDetails) -> bool:
    """Return whether the error is a misspelt key under [segments], which pydantic reports as an invalid segment."""
    return fault["type"] == "model_type" and fault["loc"][:-1] == ("segments",)


def _error_message(fault: ErrorDetails, path: Path) -> str:
    section, tables, rest = _descend(fault)
    place = f"under [{'.'.join(tables)}] in {path}" if tables else f"in {path}"
    why = fault["msg"].removeprefix("Value error, ").replace("valid tuple", "valid list")
    why = why[0].lower() + why[1:] + ("" if why.endswith(("?", ".")) else ".")

    if _is_stray_key(fault) and isinstance(fault["input"], list):
        return f'"{rest[0]}" {place} is a list. A segment is one table, with single brackets: [segments.{rest[0]}].'
    if fault["type"] == "extra_forbidden" or _is_stray_key(fault):
        return f'Unknown key "{rest[0]}" {place}. {suggestion(str(rest[0]), section.model_fields)}'
    if fault["type"] == "missing" and rest:
        return f'No "{rest[0]}" {place}. Add a line {rest[0]} = "..." there.'
    if fault["type"] == "missing":
        needed = " and ".join(key for key, field in section.model_fields.items() if field.is_required())
        return f"No [{'.'.join(tables)}] table in {path}. Add one, with {needed}."
    if not rest:
        return f"The settings {place} do not work: {why}"
    return f"{rest[0]} = {fault['input']!r} {place} does not work: {why}"
