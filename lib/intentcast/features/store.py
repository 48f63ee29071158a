"""What training and the night both read from the warehouse, so that they compute the same features."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.features.attribute_store import model_attributes
from intentcast.features.examples import KernelInput, through_kernel
from intentcast.features.kernel.clock import end_of_day
from intentcast.features.kernel.labelled import Funnel, labelled_examples
from intentcast.features.kernel.sampling import CutSample
from intentcast.features.kernel.stream import Work
from intentcast.identity.links import people
from intentcast.identity.owners import buyers, by_owner
from intentcast.ingest.feed_checks import without_stray_days
from intentcast.purchases.activity import activity
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.sessions.sessionize import days_around, days_needed, sessions_of
from intentcast.sources.event_types import is_purchase
from intentcast.sources.pages import page_name
from intentcast.storage.declaration import Table
from intentcast.storage.manifest import Manifest
from intentcast.storage.tables import (
    EVENTS,
    EXAMPLE_COLUMNS,
    LOGINS,
    PURCHASES,
    REFUNDS,
    SESSION_DAYS_AFTER,
    SESSIONS,
)
from intentcast.storage.transaction import Transaction

LABELLED = pa.schema([("target", pa.string()), ("day", pa.date32()), *EXAMPLE_COLUMNS])

# Each task writes a file for every day, so there are no more tasks than the events need.
_EVENTS_A_TASK = 2_000_000


class FeatureStore:
    """Reads the warehouse as it stood at the end of one day."""

    def __init__(self, run: Run, transaction: Transaction, until: date) -> None:
        self._run, self._transaction, self._until = run, transaction, until
        days = [day for day in run.warehouse.days_with_rows(LOGINS) if day <= until]
        self._has_logins = bool(days)
        # Where nobody logs in, Spark can see that there are no links, and drops every join with them.
        linked = people(run.read(LOGINS, days))
        self.people = transaction.checkpoint(linked) if days else linked
        self._customers = cache(lambda: model_attributes(run, transaction, until))

    def of(self, outcome: Run) -> "FeatureStore":
        """Return the same store for another outcome."""
        other = copy(self)
        other._run = outcome
        return other

    def events(self, days: Iterable[date]) -> DataFrame:
        return self._read(EVENTS, days)

    def purchases(self, days: Iterable[date]) -> DataFrame:
        """Return a row for each owner of each purchase."""
        return by_owner(self._read(self._run.own(PURCHASES), days), self.people)

    def refunds(self, days: Iterable[date]) -> DataFrame:
        """Return a row for each owner of each refund."""
        return by_owner(self._read(self._run.own(REFUNDS), days), self.people)

    def buyers(self, days: Iterable[date]) -> DataFrame:
        """Return a row for each person who bought on these days."""
        return buyers(self._read(self._run.own(PURCHASES), days), self.people, self._until, self._run.spec.zone)

    def labelled(self, samples: Mapping[Target, CutSample], logged: Collection[date]) -> DataFrame:
        """Return the columns of `LABELLED` for the days of each target's sample, from one pass over the events."""
        visitor_days, session_days = (
            samples[target].shares if target in samples else () for target in (Target.VISITOR, Target.SESSION)
        )
        share = max(share for sample in samples.values() for share in sample.shares.values())
        given = replace(self.kernel_input(visitor_days, session_days), share=share)
        # The purchases of a sampled session's own days are there only to keep its buyer in the sample.
        bought_on = days_around(visitor_days, -1, self._run.spec.horizon_days)
        if bought_on := bought_on | (days_around(session_days, 0, SESSION_DAYS_AFTER) if share < 1 else set()):
            purchases = self.purchases(bought_on).select("owner", "bought_at", "bought_on")
            given = replace(given, purchases=self._transaction.checkpoint(purchases) if share < 1 else purchases)

        counts, spec = self._run.manifest().days, self._run.spec
        read = days_around([*visitor_days, *session_days], spec.lookback_days - 1, 0) & counts.keys()
        tasks = 2 + int(share * sum(counts[day].events for day in read)) // _EVENTS_A_TASK // 2 * 2
        return self.through_kernel(given, partial(labelled_examples, samples, logged, None), LABELLED, tasks)

    def whole_sessions(self, days: Collection[date], recipe: Recipe) -> DataFrame:
        """Return examples at the whole-session cut. They see no purchase, since their own may precede the cut."""
        given, funnel = (
            self.kernel_input((), days),
            Funnel(tuple(map(page_name, recipe.funnel_pages)), recipe.funnel_events),
        )
        says_bought = F.col("is_purchase") | F.coalesce(is_purchase(self._run.spec.mapping), F.lit(False))
        given = replace(given, activity=given.activity.withColumn("hidden", says_bought))
        work = partial(labelled_examples, {Target.SESSION: CutSample(dict.fromkeys(days, 1.0))}, days, funnel)
        return self.through_kernel(given, work, LABELLED).drop("target")

    def kernel_input(self, visitor_days: Collection[date], session_days: Collection[date]) -> KernelInput:
        """Return the rows that the cuts of these days need, apart from the purchases that label them."""
        spec, before = self._run.spec, self._run.spec.lookback_days - 1
        cut_days = {*visitor_days, *days_around(session_days, 0, SESSION_DAYS_AFTER)}
        return KernelInput(
            period=(end_of_day(min(cut_days) - timedelta(days=1), spec.zone) + 1, end_of_day(max(cut_days), spec.zone)),
            activity=self._activity(days_around(cut_days, before, 0)).withColumn("hidden", F.lit(False)),
            sessions=self._sessions(session_days) if session_days else None,
            people=self.people if self._has_logins else None,
            customers=self._customers() if spec.attributes else None,
        )

    def through_kernel(self, given: KernelInput, work: Work, output: pa.Schema, tasks: int | None = None) -> DataFrame:
        return through_kernel(given, work, output, self._run.spec, logs_begin(self._run.manifest(), self._until), tasks)

    def _read(self, table: Table, days: Iterable[date]) -> DataFrame:
        return self._run.read(table, [day for day in days if day <= self._until])

    def _activity(self, days: Collection[date]) -> DataFrame:
        return activity(self.events(days), self._read(self._run.own(PURCHASES), days))

    def _sessions(self, days: Collection[date]) -> DataFrame:
        """A further outcome has no table of sessions, and an order of its own may prolong one."""
        if not self._run.outcome:
            return self._read(SESSIONS, days)
        spec = self._run.spec
        found = sessions_of(self._activity(days_needed(days)), spec.mapping, spec.gap, spec.zone)
        return found.where(F.col("day").isin(*days))


def logs_begin(manifest: Manifest, until: date) -> date:
    """Return the first day of the warehouse that holds more than a few mistimed rows."""
    return min(without_stray_days(manifest.dated(until)), default=until)
