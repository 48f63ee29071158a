"""The `[tracking]` table: where MLflow keeps a site's runs and models, and under which names."""

import os
from typing import TYPE_CHECKING

from pydantic import Field

from intentcast.config.section import Section
from intentcast.errors import UserError
from intentcast.locations import AnyPath, is_remote

if TYPE_CHECKING:
    from intentcast.config.site import Site

LOCAL = "local"
_DATABRICKS, _UNITY_CATALOG, _OPEN_SOURCE_UNITY_CATALOG = "databricks", "databricks-uc", "uc"


class Tracking(Section):
    """The `[tracking]` table: the MLflow URIs, and the names of the site's experiment and models."""

    uri: str | None = None
    registry_uri: str | None = None
    name: str = Field(default="intentcast", pattern=r"^([A-Za-z0-9_-]+\.[A-Za-z0-9_-]+\.)?[A-Za-z0-9_-]{1,100}$")
    experiment: str | None = Field(default=None, min_length=1, max_length=500)


def tracking_uri(settings: Tracking) -> str:
    """Return the URI of the store of runs, or `LOCAL`."""
    return settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or LOCAL


def is_local(settings: Tracking) -> bool:
    """Return whether the site uses the MLflow database inside its warehouse."""
    return tracking_uri(settings) == LOCAL


def is_databricks(settings: Tracking) -> bool:
    """Return whether the site's runs go to a Databricks workspace."""
    return _scheme(tracking_uri(settings)) == _DATABRICKS


def registry_uri(settings: Tracking) -> str:
    """Return the URI of the model registry, or `LOCAL`. The environment cannot redirect a local one."""
    tracking = tracking_uri(settings)
    if named := settings.registry_uri or (tracking != LOCAL and os.environ.get("MLFLOW_REGISTRY_URI")):
        return named
    # A profile, as in databricks://shop, carries over.
    return tracking.replace(_DATABRICKS, _UNITY_CATALOG, 1) if is_databricks(settings) else tracking


def is_unity_catalog(settings: Tracking) -> bool:
    """Return whether the site's models go to Databricks' Unity Catalog."""
    return _scheme(registry_uri(settings)) == _UNITY_CATALOG


def experiment_name(settings: Tracking) -> str:
    """Return the name of the site's experiment, which on Databricks is a path in the workspace."""
    return settings.experiment or (f"/Shared/{settings.name}" if is_databricks(settings) else settings.name)


def model_name(settings: Tracking, outcome: str, target: str) -> str:
    """Return the name of a registered model. `outcome` is empty for the main one."""
    # In a catalog, a name with a hyphen must be quoted in every SQL statement.
    name = ("_" if "." in settings.name else "-").join(filter(None, (settings.name, outcome, target)))
    return name.lower() if is_unity_catalog(settings) else name


def check_has_registry(site: "Site") -> None:
    """Raise unless the site's settings name a registry that can work. It connects to nothing."""
    check_tracking(site.tracking, site.warehouse.path)


def check_tracking(settings: Tracking, warehouse: "str | AnyPath") -> None:
    """Raise unless these settings name a registry that can work for the warehouse at this path."""
    registry = registry_uri(settings)
    set_uri = 'Set uri under [tracking] or MLFLOW_TRACKING_URI, to a server such as "http://mlflow:5000"'
    if is_local(settings) and is_remote(warehouse):
        raise UserError(
            f"A remote warehouse needs a tracking URI, since MLflow's own database cannot be kept in {warehouse}.\n"
            f'{set_uri}, to a database, or to "databricks".'
        )
    if is_local(settings) != (registry == LOCAL):
        raise UserError(
            f'The runs and the models must both be "{LOCAL}", or neither.\n{set_uri}, or remove registry_uri there.'
        )
    if _scheme(registry) in (_DATABRICKS, _OPEN_SOURCE_UNITY_CATALOG):
        raise UserError(
            f'The registry "{registry}" has no aliases, and Intentcast serves the version with the alias @champion.\n'
            f'Set registry_uri under [tracking] or MLFLOW_REGISTRY_URI to "{_UNITY_CATALOG}" or to an MLflow server.'
        )
    if is_unity_catalog(settings) and "." not in settings.name:
        raise UserError(
            "A model in Unity Catalog is named by its catalog and schema too.\n"
            f'Set name = "CATALOG.SCHEMA.{settings.name}" under [tracking].'
        )
    if is_databricks(settings) and not experiment_name(settings).startswith("/"):
        raise UserError(
            "An experiment on Databricks is named by its absolute path in the workspace.\n"
            f'Set experiment = "/Shared/{settings.experiment}" under [tracking], or choose another folder.'
        )


def _scheme(uri: str) -> str:
    return uri.partition(":")[0]
