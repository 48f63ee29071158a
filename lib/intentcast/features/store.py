"""What training and the night both read from the warehouse, so that they compute the same features."""

from collections.abc import Collection, Container, Iterable, Mapping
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
from intentcast.features.popularity import shop_state
from intentcast.identity.links import logins_on_site, people
from intentcast.identity.owners import by_owner
from intentcast.purchases.activity import activity
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.sessions.sessionize import days_around, days_needed, sessions_of
from intentcast.sources.event_types import is_purchase
from intentcast.sources.pages import page_name
from intentcast.spark import union
from intentcast.storage.declaration import Table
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
        """Return a row for each owner of each refund. The lines of one refund are added up."""
        lines = self._read(self._run.own(REFUNDS), days)
        whole = lines.groupBy(*(name for name in lines.columns if name != "value")).agg(F.sum("value").alias("value"))
        return by_owner(whole, self.people)

    def labelled(self, samples: Mapping[Target, CutSample], logged: Collection[date]) -> DataFrame:
        """Return the columns of `LABELLED` for the days of each target's sample, from one pass over the events."""
        days = {target: set(sample.shares) for target, sample in samples.items()}
        share = max(share for sample in samples.values() for share in sample.shares.values())
        given = replace(self.kernel_input(days), share=share)
        if share < 1:
            # The purchases of a sampled session's own days are there only to keep its buyer in the sample.
            bought_on = self._horizons(days) | days_around(days.get(Target.SESSION, ()), 0, SESSION_DAYS_AFTER)
            given = replace(given, purchases=self._transaction.checkpoint(self.purchases(bought_on)))

        counts, spec = self._run.manifest().days, self._run.spec
        read = days_around(set().union(*days.values()), spec.lookback_days - 1, 0) & counts.keys()
        tasks = 2 + int(share * sum(counts[day].events for day in read)) // _EVENTS_A_TASK // 2 * 2
        return self.through_kernel(given, partial(labelled_examples, samples, logged, None), LABELLED, tasks)

    def whole_sessions(self, days: Collection[date], recipe: Recipe) -> DataFrame:
        """Return examples at the whole-session cut. They see no purchase, since their own may precede the cut."""
        given, funnel = (
            self.kernel_input({Target.SESSION: days}),
            Funnel(tuple(map(page_name, recipe.funnel_pages)), recipe.funnel_events),
        )
        says_bought = F.col("is_purchase") | F.coalesce(is_purchase(self._run.spec.mapping), F.lit(False))
        given = replace(given, activity=given.activity.withColumn("hidden", says_bought), orders=None)
        work = partial(labelled_examples, {Target.SESSION: CutSample(dict.fromkeys(days, 1.0))}, days, funnel)
        return self.through_kernel(given, work, LABELLED).drop("target")

    def kernel_input(self, days: Mapping[Target, Collection[date]], unlabelled: Collection[date] = ()) -> KernelInput:
        """Return the rows that each target's cuts on its `days` need, with their labels as far as they are known.

        People are also cut at the end of the `unlabelled` days.
        """
        spec, run, sessions = self._run.spec, self._run, days.get(Target.SESSION, ())
        cut_days = days_around(sessions, 0, SESSION_DAYS_AFTER).union(unlabelled, *days.values())
        returns = days_around(days.get(Target.CHURN, ()), -1, spec.horizon_of(Target.CHURN))
        activity = self._activity(days_around(cut_days, spec.lookback_days - 1, 0) | returns)

        def stored(table: Table, wanted: Container[date] | None = None) -> list[date]:
            found = [day for day in run.warehouse.days_with_rows(table) if day <= self._until]
            return [day for day in found if (day <= max(cut_days) if wanted is None else day in wanted)]

        bought, refunded, horizons = run.own(PURCHASES), run.own(REFUNDS), self._horizons(days)
        orders = [
            self._read(table, some).withColumn("is_purchase", F.lit(table is bought))
            for table in (bought, refunded)
            if (some := stored(table))
        ]
        return KernelInput(
            period=(end_of_day(min(cut_days) - timedelta(days=1), spec.zone) + 1, end_of_day(max(cut_days), spec.zone)),
            shop=shop_state(run.site, run.warehouse, cut_days),
            activity=activity.withColumn("hidden", F.lit(False)),
            sessions=self._sessions(sessions) if sessions else None,
            purchases=self.purchases(horizons) if stored(bought, horizons) else None,
            refunds=self.refunds(horizons) if stored(refunded, horizons) else None,
            orders=union(orders, fill_missing=True) if stored(bought) else None,
            logins=logins_on_site(self.events(returns)) if stored(LOGINS, returns) else None,
            people=self.people if self._has_logins else None,
            customers=self._customers() if spec.attributes else None,
        )

    def through_kernel(self, given: KernelInput, work: Work, output: pa.Schema, tasks: int | None = None) -> DataFrame:
        return through_kernel(given, work, output, self._run.spec, tasks)

    def _horizons(self, days: Mapping[Target, Collection[date]]) -> set[date]:
        """Return the days whose purchases label these cuts."""
        spec = self._run.spec
        return set().union(*(days_around(days[one], -1, spec.horizon_of(one)) for one in days if one.has_revenue))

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
