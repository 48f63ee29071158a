"""`status`: how the site is doing. It starts no Spark and takes no lease, so it works during a night."""

from dataclasses import replace
from datetime import timedelta

from intentcast.config.site import Site
from intentcast.config.tracking import is_local
from intentcast.errors import UserError
from intentcast.locations import uri_of
from intentcast.monitoring import status as read
from intentcast.registry.access import open_registry
from intentcast.registry.local_store import DATABASE
from intentcast.results import StatusResult
from intentcast.run import today_at
from intentcast.storage.warehouse import IDENTITY, Warehouse


def status(site: Site) -> StatusResult:
    """Return the last night, missing days, champions, exports and runs. A registry's failure is part of the result."""
    warehouse, yesterday = Warehouse(site.warehouse.path), today_at(site) - timedelta(days=1)
    found = StatusResult(uri_of(warehouse.root))
    if not (warehouse.root / IDENTITY).exists():
        return replace(found, problems=["There is no warehouse yet. Start with `intentcast run`."])
    running, died = read.current_writer(warehouse)
    problems, models = [f"{died} was interrupted. The next command recovers from that."] if died else [], []
    try:
        # Opening the built-in registry would create it.
        if not is_local(site.tracking) or (warehouse.root / DATABASE).exists():
            registries = {name: open_registry(site, name, only_reading=True) for name in site.outcome_names}
            models = read.champions(warehouse, registries, yesterday)
    except UserError as error:
        problems.append(f"The models cannot be shown. {' '.join(str(error).splitlines())}")
    return replace(
        found,
        last_night=read.last_night(warehouse, yesterday),
        days_without_logs=read.days_without_logs(warehouse, site.nightly, yesterday),
        unpublished_nights=read.unpublished_nights(warehouse, yesterday),
        models=models,
        exports=read.latest_exports(warehouse),
        pending_removals=read.pending_removals(warehouse),
        runs=read.last_runs(warehouse),
        running=running,
        problems=problems,
    )
