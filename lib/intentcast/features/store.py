"""What training and the night both read from the warehouse, so that they compute the same features."""

from collections.abc import Collection, Iterable
from copy import copy
from datetime import date
from functools import cache

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.features.attribute_store import model_attributes
from intentcast.features.examples import build_examples
from intentcast.features.kernel.stream import AddedColumns
from intentcast.features.sampling import CutSample
from intentcast.features.session_cuts import session_cuts, whole_session_cuts
from intentcast.features.visitor_cuts import active_devices, days_seen, visitor_cuts, with_labels
from intentcast.identity.links import people
from intentcast.identity.owners import buyers, by_owner
from intentcast.ingest.feed_checks import real_days
from intentcast.purchases.activity import activity
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.sessions.sessionize import days_around, days_needed, number_sessions, sessions_of
from intentcast.sources.event_types import is_purchase
from intentcast.sources.pages import page_name
from intentcast.storage.declaration import Table
from intentcast.storage.tables import EVENTS, LOGINS, PURCHASES, REFUNDS
from intentcast.storage.transaction import Transaction


class FeatureStore:
    """Reads the warehouse as it stood at the end of one day."""

    def __init__(self, run: Run, transaction: Transaction, until: date) -> None:
        self._run, self._transaction, self._until = run, transaction, until
        days = [day for day in run.warehouse.days_with_rows(LOGINS) if day <= until]
        linked = people(run.read(LOGINS, days))
        # Where nobody logs in, Spark can see that there are no links, and drops every join with them.
        self.people = transaction.checkpoint(linked) if days else linked
        self._customers = cache(lambda: model_attributes(run, transaction, until))

    def of(self, outcome: Run) -> "FeatureStore":
        """The same, asked about another outcome."""
        other = copy(self)
        other._run = outcome
        return other

    def _read(self, table: Table, days: Iterable[date]) -> DataFrame:
        return self._run.warehouse.read(self._run.spark, table, (day for day in days if day <= self._until))

    def events(self, days: Iterable[date]) -> DataFrame:
        return self._read(EVENTS, days)

    def activity(self, days: Collection[date]) -> DataFrame:
        return activity(self.events(days), self._read(self._run.own(PURCHASES), days))

    def numbered(self, days: Collection[date]) -> DataFrame:
        spec = self._run.spec
        return number_sessions(self.activity(days_needed(days)), spec.gap, spec.zone)

    def sessions(self, days: Collection[date]) -> DataFrame:
        spec = self._run.spec
        found = sessions_of(self.activity(days_needed(days)), spec.mapping, spec.gap, spec.zone)
        return found.where(F.col("day").isin(*days))

    def _seen(self, days: Collection[date]) -> DataFrame:
        spec = self._run.spec
        return days_seen(self.events(days_around(days, spec.lookback_days - 1, 0)), spec)

    def visitors(self, day: date) -> DataFrame:
        """The `visitor` cuts of one day, without labels."""
        return visitor_cuts(active_devices(self._seen([day]), self.people, [day], self._run.spec))

    def purchases(self, days: Iterable[date]) -> DataFrame:
        """A row for each owner of each purchase."""
        return by_owner(self._read(self._run.own(PURCHASES), days), self.people)

    def refunds(self, days: Iterable[date]) -> DataFrame:
        """A row for each owner of each refund."""
        return by_owner(self._read(self._run.own(REFUNDS), days), self.people)

    def buyers(self, days: Iterable[date]) -> DataFrame:
        """A row for each person who bought on these days."""
        return buyers(self._read(self._run.own(PURCHASES), days), self.people, self._until, self._run.spec.zone)

    def labelled_visitors(self, days: Collection[date], sample: CutSample | None = None) -> DataFrame:
        spec, seen = self._run.spec, self._seen(days)
        ahead = self._transaction.checkpoint(self.purchases(days_around(days, -1, spec.horizon_days)))
        if sample:
            # Any other device is a person by itself, who did not buy. So most can be dropped before they are shuffled.
            notable = ahead.select("owner").union(self.people.select("linked_device")).toDF("visitor_id").distinct()
            seen = seen.join(notable.withColumn("notable", F.lit(True)), "visitor_id", "left")
        devices = active_devices(seen, self.people, days, spec)
        if sample:
            devices = devices.where(F.col("notable") | sample.draws("visitor_id"))
        cuts = with_labels(visitor_cuts(devices).drop("seen_on", "listed_devices"), ahead, spec)
        return sample.of(cuts) if sample else cuts.withColumn("weight", F.lit(1.0))

    def labelled_sessions(
        self, days: Collection[date], logged: Collection[date], sample: CutSample | None = None
    ) -> DataFrame:
        cuts = session_cuts(self.numbered(days), self.people, days, logged, self._run.spec)
        return sample.of(cuts) if sample else cuts

    def whole_sessions(self, days: Collection[date], recipe: Recipe) -> DataFrame:
        """Examples at the whole-session cut. They see no purchase at all, since their own may precede the cut."""
        spec, in_funnel = self._run.spec, None
        if recipe.funnel_pages or recipe.funnel_events:
            in_funnel = F.col("page").isin(*map(page_name, recipe.funnel_pages)) | F.col("event").isin(
                *recipe.funnel_events
            )
        cuts = whole_session_cuts(self.numbered(days), self.people, days, days, spec, in_funnel)
        return self.examples(cuts, Target.SESSION, days, with_purchases=False)

    def examples(
        self,
        cuts: DataFrame,
        target: Target,
        days: Collection[date],
        with_purchases: bool = True,
        added: AddedColumns | None = None,
    ) -> DataFrame:
        run, cuts = self._run, self._transaction.checkpoint(cuts)
        needed = days_around(days, run.spec.lookback_days - 1, 1 if target is Target.SESSION else 0)
        rows = self.activity(needed)
        if not with_purchases:
            rows = rows.where(~F.col("is_purchase") & ~is_purchase(run.spec.mapping))
        customers = self._customers() if run.spec.attributes else None
        first_day = logs_begin(run, self._until)
        return build_examples(cuts, rows, target, run.spec, customers, first_day, self._transaction.checkpoint, added)


def logs_begin(run: Run, until: date) -> date:
    """The first day of the warehouse that holds more than a few mistimed rows."""
    return min(real_days(run.manifest().dated(until)), default=until)
