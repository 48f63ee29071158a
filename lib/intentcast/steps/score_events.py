"""`Project.score_events`: the champion's score for events in pandas, without Spark."""

from datetime import date, datetime

import pandas as pd

from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.models.bundle import for_executors, open_bundle
from intentcast.monitoring.night import latest_level
from intentcast.registry.access import open_registry
from intentcast.registry.champions import usable_champion
from intentcast.run import feature_spec, outcome_key
from intentcast.schemas import Target
from intentcast.scoring.raw_events.checking import checked_events, checked_instant, last_whole_day
from intentcast.scoring.raw_events.score import score_at
from intentcast.storage.warehouse import Warehouse


def score_events(site: Site, events: pd.DataFrame, at: datetime | date | str, outcome: str | None) -> pd.DataFrame:
    """Return `visitor_id` and `probability`. Links, purchases and attributes are read as of `at` from the warehouse."""
    key = outcome_key(site, outcome)
    spec, warehouse = feature_spec(site, key), Warehouse.existing(site.warehouse.path)
    events, instant = checked_events(events, spec.zone), checked_instant(at, spec.zone)
    warehouse.check_format()
    registry = open_registry(site, outcome, only_reading=True)
    if (champion := usable_champion(registry, spec, Target.VISITOR)) is None:
        raise UserError("There is no visitor model yet.\nMake one with `intentcast train`.")
    model = open_bundle(for_executors(registry.bundle(champion)))
    level = latest_level(warehouse, key or site.outcome.name, champion.number, last_whole_day(instant, spec.zone))
    return score_at(site, warehouse, key, model, level, events, instant)
