"""Loads the parts of the published models on demand, so that a production model never imports `research`."""

from pkgutil import resolve_name
from typing import Any

_PARTS = {
    "kinds": "intentcast.research.models.kinds:PUBLISHED_KINDS",
    "networks": "intentcast.research.models.networks:NETWORKS",
    "inputs": "intentcast.research.models.inputs:INPUTS",
    "engineered": "intentcast.research.models.engineered:Engineered",
    "baseline": "intentcast.research.models.baselines:Baseline",
}


def published(part: str) -> Any:
    """Import and return the table or class that `part` names."""
    return resolve_name(_PARTS[part])
