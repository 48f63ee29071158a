"""What `status` shows. It is read from the warehouse and the registry, without Spark and without the lease."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta

import pandas as pd
from pydantic import BaseModel

from intentcast.activation import files, owed
from intentcast.config.site import Nightly
from intentcast.ingest.feed_checks import delivered_days
from intentcast.monitoring.kept import ALARMS, Alarms, Measurements
from intentcast.monitoring.night import Night, model_key, night_file
from intentcast.registry.registry import Registry
from intentcast.schemas import Target
from intentcast.storage.lease import EXPIRY_SECONDS, is_running_here, read_holder
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.tables import RUNS, SEGMENTS
from intentcast.storage.warehouse import Warehouse

RECENT_DAYS = 28
"""How far back missing days and the last runs are looked for."""


class LastNight(BaseModel):
    day: date
    days_behind: int
    """It is 0 if the night is yesterday's."""
    segments: dict[str, int]
    """How many people each has."""


class ModelStatus(BaseModel):
    outcome: str
    target: Target
    version: int
    model: str
    trained_until: date | None
    age_days: int | None
    """The days of logs up to yesterday that it has not seen. The unfitted rule has no age."""
    alarms: list[str]
    """The reasons to retrain that the latest night or `monitor` found for this version."""
    level: float | None = None
    """The correction of its probabilities on that night, if it is not near 1."""
    drift: float | None = None
    """The population stability index of its scores."""
    live: Measurements = Measurements()
    """The live accuracy of the target's latest matured nights, whichever versions scored them."""


class ExportStatus(BaseModel):
    destination: str
    segment: str
    day: date
    people: int
    removed: int
    is_too_small: bool
    """Whether the list was under its minimum size, so that only its removals were written."""


class LastRun(BaseModel):
    command: str
    state: str
    started_at: datetime
    message: str | None


def last_night(warehouse: Warehouse, yesterday: date) -> LastNight | None:
    """Return the latest published night, if any."""
    if not (nights := warehouse.days(SEGMENTS)):
        return None
    sizes = {name: size.people for name, size in warehouse.record(night_file(nights[-1]), Night).sizes.items()}
    return LastNight(day=nights[-1], days_behind=(yesterday - nights[-1]).days, segments=sizes)


def days_without_logs(warehouse: Warehouse, settings: Nightly, yesterday: date) -> list[date]:
    """Return the recent days, after the first that has events, whose logs have not come."""
    return _gaps(delivered_days(warehouse.record(MANIFEST, Manifest), settings, yesterday), yesterday)


def unpublished_nights(warehouse: Warehouse, yesterday: date) -> list[date]:
    """Return the recent days, after the first published night, that have no segments."""
    return _gaps(warehouse.days(SEGMENTS), yesterday)


def champions(warehouse: Warehouse, registries: Mapping[str, Registry], yesterday: date) -> list[ModelStatus]:
    """Return the champion of each target that has one. `registries` is by the name of the outcome."""
    alarms, found = warehouse.record(ALARMS, Alarms), []
    served = warehouse.record(night_file(alarms.day), Night).served
    for outcome, registry in registries.items():
        for version in filter(None, map(registry.champion, Target)):
            until = None if version.last_day == date.min else version.last_day
            key = model_key(outcome, version.target)
            was_judged, night = alarms.versions.get(key) == version.number, served.get(key)
            found.append(
                ModelStatus(
                    outcome=outcome,
                    target=version.target,
                    version=version.number,
                    model=version.model,
                    trained_until=until,
                    age_days=max(0, (yesterday - until).days) if until else None,
                    alarms=alarms.reasons.get(key, []) if was_judged else [],
                    level=night.level if was_judged and night and night.is_corrected else None,
                    drift=alarms.drift.get(key) if was_judged else None,
                    live=alarms.measurements.get(key, Measurements()),
                )
            )
    return found


def latest_exports(warehouse: Warehouse) -> list[ExportStatus]:
    """Return the file of each list that was exported last."""
    latest = {one.key: one for one in warehouse.record(files.RECORD, files.Exports).sent}
    return [ExportStatus(**one.model_dump(), is_too_small=bool(one.needed)) for _, one in sorted(latest.items())]


def pending_removals(warehouse: Warehouse) -> int:
    """Return how many rows of forgotten people are yet to be written to a removal file."""
    return sum(one.day is None for one in warehouse.record(owed.RECORD, owed.RemovalQueue).removals)


def last_runs(warehouse: Warehouse) -> list[LastRun]:
    """Return the latest run of each command, newest first."""
    runs = warehouse.lookup(RUNS, warehouse.days(RUNS)[-RECENT_DAYS:])
    latest = runs.sort_values("started_at", ascending=False).drop_duplicates("command")
    return [
        LastRun(command=command, state=state, started_at=started_at, message=None if pd.isna(message) else message)
        for command, state, started_at, message in latest[["command", "state", "started_at", "message"]].to_numpy()
    ]


def current_writer(warehouse: Warehouse) -> tuple[str | None, str | None]:
    """Return the description of the run that holds the lease, and that of a run which died holding it."""
    holder = read_holder(warehouse.root)[1]
    if holder is None or holder.is_released:
        return None, None
    is_fresh = (datetime.now(UTC) - holder.renewed_at).total_seconds() < EXPIRY_SECONDS
    return (
        (holder.description, None) if is_fresh and is_running_here(holder) is not False else (None, holder.description)
    )


def _gaps(present: Iterable[date], last: date) -> list[date]:
    days = set(present)
    recent = (last - timedelta(days=back) for back in reversed(range(RECENT_DAYS)))
    return [day for day in recent if day > min(days, default=last) and day not in days]
