"""The context of one command: the site's settings, its warehouse, Spark, and the record of the run."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import TypeVar
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame, SparkSession

from intentcast.cluster import LazySpark
from intentcast.config.feature_spec import FeatureSpec
from intentcast.config.site import Site
from intentcast.errors import UserError, listing
from intentcast.progress import Progress
from intentcast.schemas import Target
from intentcast.sources.formats import event_mapping
from intentcast.storage.declaration import Table
from intentcast.storage.manifest import MANIFEST, Manifest
from intentcast.storage.runs import RunRecord
from intentcast.storage.tables import SEGMENTS
from intentcast.storage.transaction import Transaction, begin_transaction
from intentcast.storage.warehouse import Warehouse

log = logging.getLogger(__name__)

Result = TypeVar("Result")


def outcome_key(site: Site, name: str | None) -> str:
    """Return the suffix of an outcome's tables and models, which is empty for the main outcome."""
    if name and name not in site.outcome_names:
        raise UserError(f'There is no outcome "{name}". The settings have: {listing(site.outcome_names)}.')
    return name if name in site.outcomes and name else ""


def today_at(site: Site) -> date:
    """Return today's date in the site's time zone."""
    return datetime.now(ZoneInfo(site.logs.timezone)).date()


def feature_spec(site: Site, outcome: str = "") -> FeatureSpec:
    """Return the spec of the examples for the outcome with this key."""
    return FeatureSpec(
        event_mapping(site, outcome),
        site.logs.timezone,
        site.sessions.gap_minutes,
        site.features.lookback_days,
        site.features.horizon_days,
        site.features.max_steps,
        tuple(site.customers.attributes) if site.customers else (),
    )


@dataclass(eq=False)
class Run:
    site: Site
    warehouse: Warehouse
    record: RunRecord
    progress: Progress
    lazy_spark: LazySpark
    outcome: str = ""
    """The key of the outcome that `spec`, the registry and the `own` tables refer to."""

    @cached_property
    def outcomes(self) -> dict[str, "Run"]:
        """This run for each outcome, by the outcome's name."""
        return {self.outcome_name: self} | {name: replace(self, outcome=name) for name in self.site.outcomes}

    def of(self, name: str | None) -> "Run":
        """Return this run for the named outcome, or for the main one."""
        return self.outcomes[outcome_key(self.site, name) or self.site.outcome.name]

    @property
    def outcome_name(self) -> str:
        return self.outcome or self.site.outcome.name

    @property
    def suffix(self) -> str:
        """The words that name a further outcome in a message."""
        return self.outcome and f" for {self.outcome}"

    def named(self, name: str) -> str:
        """Return the name with this outcome's suffix."""
        return f"{name}_{self.outcome}" if self.outcome else str(name)

    def own(self, table: Table) -> Table:
        """Return this outcome's copy of a table."""
        return table.of_outcome(self.outcome)

    @property
    def spark(self) -> SparkSession:
        return self.lazy_spark.get()

    @cached_property
    def spec(self) -> FeatureSpec:
        return feature_spec(self.site, self.outcome)

    @property
    def targets(self) -> list[Target]:
        """The targets that this outcome is trained and scored for."""
        return self.site.predictions.of_outcome(self.outcome)

    @property
    def today(self) -> date:
        return today_at(self.site)

    def read(self, table: Table, days: Iterable[date] | None = None) -> DataFrame:
        """Return the committed rows of those of `days` that the table has, or of all its days."""
        return self.warehouse.read(self.spark, table, days)

    def transaction(self) -> AbstractContextManager[Transaction]:
        return begin_transaction(self.warehouse)

    def manifest(self) -> Manifest:
        return self.warehouse.record(MANIFEST, Manifest)

    def published(self, day: date | None) -> date:
        """Return `day`, or else the latest published night. Raise if it has no segments."""
        if not (nights := self.warehouse.days(SEGMENTS)):
            raise UserError("No night has been published yet.\nStart with `intentcast run`.")
        if day and day not in nights:
            raise UserError(
                f"There are no segments for {day}. The latest are for {nights[-1]}.\n"
                f"Run `intentcast nightly --day {day}`."
            )
        return day or nights[-1]

    def warn(self, text: str) -> None:
        """Log a warning, and keep it for the `runs` table and the morning report."""
        text = f"For {self.outcome}: {text}" if self.outcome else text
        self.record.warnings.append(text)
        log.warning("%s", text)

    def deliver(self, result: Result) -> Result:
        """Pass a finished result to the progress reporter, and return it."""
        self.progress.result(result)
        return result

    @contextmanager
    def stage(self, title: str) -> Iterator[Callable[[str], None]]:
        """Announce and time a stage of the command. Yield a function that reports how far it has come."""
        title, began = title + self.suffix, time.monotonic()
        with self.progress.stage(title) as report:
            yield report
        self.record.seconds[title] = round(time.monotonic() - began, 1)
