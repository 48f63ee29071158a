"""What every step is handed: the site, its warehouse, Spark, and the record of this run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from pyspark.sql import SparkSession

from intentcast.cluster import settings_restored, start_spark
from intentcast.config.feature_spec import FeatureSpec
from intentcast.config.site import Site
from intentcast.console import noise_to, say, working
from intentcast.errors import UserError, listing
from intentcast.schemas import SEGMENTS, Table
from intentcast.sensitive import without_passwords
from intentcast.sources.formats import event_mapping
from intentcast.storage.catalog import register_tables
from intentcast.storage.failures import failures_explained
from intentcast.storage.lock import RUN_LOGS, writing
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.runs import RunRecord
from intentcast.storage.warehouse import FORMAT_VERSION, Warehouse

if TYPE_CHECKING:
    from intentcast.registry.registry import Registry


def outcome_key(site: Site, name: str | None) -> str:
    """What a further outcome's tables and models are named by. Empty for the main one."""
    if name and name not in site.outcome_names:
        raise UserError(f'There is no outcome "{name}". The settings have: {listing(site.outcome_names)}.')
    return name if name in site.outcomes and name else ""


def feature_spec(site: Site, outcome: str = "") -> FeatureSpec:
    return FeatureSpec(
        event_mapping(site, outcome),
        site.logs.timezone,
        site.sessions.gap_minutes,
        site.features.lookback_days,
        site.features.horizon_days,
        site.features.max_steps,
        tuple(site.customers.attributes) if site.customers else (),
    )


@dataclass
class Run:
    site: Site
    warehouse: Warehouse
    record: RunRecord
    outcome: str = ""
    """Which outcome the question, the registry and the `own` tables are of. Empty for the main one."""

    @cached_property
    def outcomes(self) -> dict[str, "Run"]:
        """This run for each outcome, by name."""
        return {self.outcome_name: self} | {name: replace(self, outcome=name) for name in self.site.outcomes}

    def of(self, name: str | None) -> "Run":
        return self.outcomes[outcome_key(self.site, name) or self.site.outcome.name]

    @property
    def outcome_name(self) -> str:
        return self.outcome or self.site.outcome.name

    @property
    def suffix(self) -> str:
        """For a sentence about a further outcome."""
        return self.outcome and f" for {self.outcome}"

    @property
    def option(self) -> str:
        """For a command about a further outcome."""
        return self.outcome and f" --outcome {self.outcome}"

    def named(self, name: str) -> str:
        return f"{name}_{self.outcome}" if self.outcome else str(name)

    def own(self, table: Table) -> Table:
        return replace(table, name=self.named(table.name))

    @cached_property
    def spark(self) -> SparkSession:
        return start_spark(self.site.spark, hive=bool(self.site.warehouse.catalog))

    @cached_property
    def registry(self) -> "Registry":
        # MLflow takes seconds to import, and `sessionize` does not need it.
        from intentcast.registry.registry import Registry
        from intentcast.registry.store import Store

        return Registry(Store(self.site.tracking, self.warehouse.root), self.warehouse.identity.id, self.outcome)

    @cached_property
    def spec(self) -> FeatureSpec:
        return feature_spec(self.site, self.outcome)

    @property
    def today(self) -> date:
        return datetime.now(ZoneInfo(self.site.logs.timezone)).date()

    def manifest(self) -> Manifest:
        return self.warehouse.record(MANIFEST, Manifest)

    def published(self, day: date | None) -> date:
        """The night asked for, or else the latest."""
        if not (nights := self.warehouse.days(SEGMENTS)):
            raise UserError("No night has been published yet.\nStart with `intentcast run`.")
        if day and day not in nights:
            raise UserError(
                f"There are no segments for {day}. The latest are for {nights[-1]}.\n"
                f"Run `intentcast nightly --day {day}`."
            )
        return day or nights[-1]

    def warn(self, text: str) -> None:
        text = f"For {self.outcome}: {text}" if self.outcome else text
        self.record.warnings.append(text)
        say(f"  Warning: {text}", "yellow")

    @contextmanager
    def step(self, title: str) -> Iterator[Callable[[str], None]]:
        """Announce and time a step. Yields a function that shows how far it has come."""
        title, began = title + self.suffix, time.monotonic()
        with working(title) as progress:
            yield progress
        self.record.seconds[title] = round(time.monotonic() - began, 1)


@contextmanager
def running(site: Site, command: str, quiet: bool = False, rebuilding: bool = False) -> Iterator[Run]:
    """Open the site's warehouse for a command. With `quiet`, the libraries print to the run's log file.

    A warehouse of an earlier format is migrated first, unless the command is `rebuilding` it, which repairs damage too.
    """
    event_mapping(site)
    warehouse = Warehouse(site.warehouse.path)
    settings = without_passwords(site.model_dump_json(exclude={"spark": {"properties"}, "fitting": True}))
    record = RunRecord(command=command, settings=settings)
    log = warehouse.root / RUN_LOGS / f"{record.run_id}.log"
    with writing(warehouse, record), noise_to(log) if quiet else nullcontext(), settings_restored(site.spark):
        run = Run(site, warehouse, record)
        try:
            with failures_explained(warehouse.root):
                if warehouse.identity.format_version < FORMAT_VERSION and not rebuilding:
                    # The migration is a step like any other, and so imports this module.
                    from intentcast.steps.migrate import migrate

                    migrate(run)
                yield run
        except Exception as error:
            if quiet:
                error.add_note(f"The libraries' own messages are in {log}")
            # A backfill that stops on its third night has published two.
            if isinstance(error, UserError) and record.seconds:
                with suppress(UserError):
                    _register(run)
            raise
        _register(run)


def _register(run: Run) -> None:
    if database := run.site.warehouse.catalog:
        register_tables(run.spark, run.warehouse, database, run.record.started_at.date())
