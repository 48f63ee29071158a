"""The settings that `events` depends on. They can change only with a rebuild from the raw logs."""

from hashlib import sha256
from typing import Any

from intentcast.config.site import Site
from intentcast.errors import UserError, listing
from intentcast.storage.manifest import Manifest


def check_settings(site: Site, manifest: Manifest) -> None:
    """Raise if the stored events were read with other settings."""
    # A manifest that names no encoding was built without one.
    now, before = ingest_settings(site), manifest.built_with and {"logs.encoding": None} | manifest.built_with
    if changed := [key for key, value in before.items() if now.get(key) != value]:
        was = listing(f"{key} was {before[key]!r} and is now {now.get(key)!r}" for key in changed)
        raise UserError(
            f"The warehouse was built with other settings: {was}.\n"
            "Change them back, or start over with `intentcast sessionize --rebuild`."
        )


def ingest_settings(site: Site) -> dict[str, Any]:
    """Return the settings as the manifest records them."""
    logs = site.logs.model_dump(exclude={"path", "table", "hash_key"})
    settings = {f"logs.{key}": value for key, value in logs.items()}
    settings["logs.columns"] = site.logs.columns and site.logs.columns.model_dump(exclude_none=True)
    settings |= {f"sessions.{key}": value for key, value in site.sessions.model_dump().items()}
    if site.logs.hash_key:
        settings["logs.hash_key"] = sha256(site.logs.hash_key.get_secret_value().encode()).hexdigest()[:8]
    else:
        settings["logs.hash_key"] = None
    if site.orders:
        settings["orders"] = site.orders.model_dump(exclude={"path", "table"}, exclude_none=True)
    return settings
