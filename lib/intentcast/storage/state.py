"""Decides which days of a derived dataset are stale.

A logical clock ticks at every write. A day is stale if a day in one of its input windows has changed since it was
built, or if its signature has: the digest of its settings, its logic and any parameters of its own.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import cache, reduce
from hashlib import sha256
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import NamedTuple

from pydantic import BaseModel

from intentcast.config.site import Site
from intentcast.schemas import UNDATED
from intentcast.storage.declaration import Dataset, Input

STATE = "_state.json"

Parameters = Mapping[date, object] | None
"""Any other per-day value that a build depends on, such as the sampling rate. It is compared as text."""


class Build(NamedTuple):
    """The logical time at which a day was built, and the signature that it was built with."""

    at: int
    signature: str


class State(BaseModel):
    """When each day of each dataset last changed, and when it was last built. Without it, every day is stale."""

    clock: int = 0
    changed: dict[str, dict[date, int]] = {}
    built: dict[str, dict[date, Build]] = {}

    def mark_changed(self, dataset: Dataset, days: Iterable[date]) -> None:
        """Advance the logical clock, and record that these days of `dataset` have changed."""
        self.clock += 1
        self.changed.setdefault(dataset.name, {}).update(dict.fromkeys(days, self.clock))

    def mark_built(self, dataset: Dataset, signatures: Mapping[date, str]) -> None:
        """Record that these days of `dataset` were built now, each with its signature."""
        builds = {day: Build(self.clock, signature) for day, signature in signatures.items()}
        self.built.setdefault(dataset.name, {}).update(builds)

    def expire(self, kept_from: date) -> None:
        """Drop the state of the days before `kept_from`, without making any other day stale."""
        for changed in self.changed.values():
            # A dataset that reads all earlier days must still see a change that it was not yet rebuilt for.
            if ticks := [changed.pop(day) for day in list(changed) if day < kept_from]:
                changed[UNDATED] = max(ticks)
        for name, built in self.built.items():
            self.built[name] = {day: build for day, build in built.items() if not UNDATED < day < kept_from}


def signatures(dataset: Dataset, site: Site, days: Iterable[date], parameters: Parameters = None) -> dict[date, str]:
    """Return the signature that each day would be built with."""
    settings = site.model_dump(mode="json")
    # An outcome that was removed from the settings has no section.
    settings["outcome"] = [settings["outcome"], settings["outcomes"].get(dataset.outcome)]
    values = [reduce(lambda table, key: table and table[key], path.split("."), settings) for path in dataset.settings]
    common = json.dumps([values, dataset.version, dataset.code and _source_digest(dataset.code)], sort_keys=True)
    return {day: sha256(f"{common} {parameters and parameters[day]}".encode()).hexdigest()[:16] for day in days}


def stale_days(dataset: Dataset, site: Site, state: State, wanted: Mapping[date, str]) -> list[date]:
    """Return, in order, the days that must be built for `dataset` to be up to date with the `wanted` signatures."""
    built, inputs = state.built.get(dataset.name, {}), dataset.inputs(site)
    changes = [state.changed.get(one.source.of_outcome(dataset.outcome).name, {}) for one in inputs]

    def is_fresh(day: date) -> bool:
        if day not in built or built[day].signature != wanted[day]:
            return False
        built_at = built[day].at
        return not any(
            tick > built_at and _in_window(window, (other - day).days)
            for window, changed in zip(inputs, changes, strict=True)
            for other, tick in changed.items()
        )

    return [day for day in sorted(wanted) if not is_fresh(day)]


def _in_window(window: Input, days_later: int) -> bool:
    not_too_early = window.before is None or -days_later <= window.before
    return not_too_early and (window.after is None or days_later <= window.after)


@cache
def _source_digest(package: str) -> str:
    return sha256(b"".join(_sources(files(package)))).hexdigest()


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _sources(entry)
        elif entry.name.endswith(".py"):
            yield entry.read_bytes()
