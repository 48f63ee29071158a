"""Opens a site's registry, inside a command or without the warehouse's lease."""

from weakref import WeakKeyDictionary

from intentcast.config.site import Site
from intentcast.registry.registry import Registry
from intentcast.registry.store import Store
from intentcast.run import Run, outcome_key
from intentcast.storage.warehouse import Warehouse

_OPENED: WeakKeyDictionary[Run, Registry] = WeakKeyDictionary()


def registry_of(run: Run) -> Registry:
    """Return the registry of the run's outcome, which is opened once for each run."""
    if run not in _OPENED:
        store = Store(run.site.tracking, run.warehouse.root, on_a_copy=run.warehouse.lease is None)
        _OPENED[run] = Registry(store, run.warehouse.identity.id, run.outcome)
    return _OPENED[run]


def open_registry(site: Site, outcome: str | None = None, only_reading: bool = False) -> Registry:
    """Return the named outcome's registry. With `only_reading`, the warehouse may be read-only."""
    warehouse = Warehouse.existing(site.warehouse.path)
    store = Store(site.tracking, warehouse.root, only_reading)
    return Registry(store, warehouse.identity.id, outcome_key(site, outcome))
