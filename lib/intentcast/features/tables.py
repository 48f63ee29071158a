"""Keeps the tables of training examples up to date."""

from collections.abc import Iterable
from datetime import date, timedelta

from pyspark.sql import functions as F

from intentcast.features.sampling import CutSample
from intentcast.features.store import FeatureStore, logs_begin
from intentcast.features.visitor_cuts import labelled_days
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.storage.manifest import DayCounts
from intentcast.storage.tables import EXAMPLES
from intentcast.storage.transaction import Transaction

# This bounds how much history one Spark job holds for a person.
_DAYS_A_JOB = 90
# Every buyer is kept, and a sample of at least this size keeps them the smaller class.
_EVENTS_A_PURCHASE = 50


def refresh_examples(run: Run, transaction: Transaction, target: Target, logged: list[date]) -> list[date]:
    """Stage the stale days of a target's examples, and drop those that are no longer `logged`. Return the former."""
    table, wanted = run.own(EXAMPLES[target]), _parameters(run, target, logged)
    transaction.drop(table, set(run.warehouse.days(table)) - set(wanted))
    with transaction.rebuilding(table, run.site, wanted, wanted) as stale:
        if not stale:
            return []
        with run.stage(f"Building {target} examples") as report:
            store = FeatureStore(run, transaction, logged[-1])
            for start in range(0, len(stale), _DAYS_A_JOB):
                days = stale[start : start + _DAYS_A_JOB]
                report(f"{days[0]} to {days[-1]}")
                if target is Target.VISITOR:
                    cuts = store.labelled_visitors(days, sample_of(run, days))
                else:
                    cuts = store.labelled_sessions(days, logged, sample_of(run, days))
                transaction.write(table, days, store.examples(cuts, target, days).hint("rebalance", F.col("day")))
    return stale


def sample_of(run: Run, days: Iterable[date]) -> CutSample:
    """Return the sample of non-buyers to store: `share = min(1, max(sample_above, 50 * purchases) / events)`."""
    settings, counts = run.site.features, run.manifest().of(run.outcome).days

    def share(day: DayCounts) -> float:
        enough = max(settings.sample_above, _EVENTS_A_PURCHASE * (day.purchases + day.orders))
        return min(1.0, enough / day.events)

    return CutSample({day: share(counts[day]) for day in days}, settings.idle_share)


def _parameters(run: Run, target: Target, logged: list[date]) -> dict[date, tuple]:
    """Return the days that should have examples, each with what shapes them besides the table's declared inputs."""
    days = labelled_days(logged, run.spec) if target is Target.VISITOR else logged
    shares, first, known = sample_of(run, days).shares, logs_begin(run, logged[-1]), set(logged)

    def parameters(day: date) -> tuple:
        history_days = min((day - first).days + 1, run.spec.lookback_days)
        if target is Target.VISITOR:
            return shares[day], history_days
        # A session may run into the next day, and has a label only if the day on which it times out is logged.
        return shares[day], history_days, day < logged[-1], [day + timedelta(days=n) in known for n in (1, 2)]

    return {day: parameters(day) for day in days}
