"""Keeps the tables of training examples up to date."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import date, timedelta

from intentcast.features.kernel.sampling import CutSample
from intentcast.features.labels import labelled_days
from intentcast.features.popularity import logs_begin
from intentcast.features.store import FeatureStore
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.storage.manifest import DayCounts
from intentcast.storage.tables import EXAMPLES
from intentcast.storage.transaction import Transaction

# This bounds how much history one Spark job holds for a person.
_DAYS_A_JOB = 90
# Every buyer is kept, and a sample of at least this size keeps them the smaller class.
_EVENTS_A_PURCHASE = 50


def refresh_examples(
    run: Run, transaction: Transaction, targets: Iterable[Target], logged: list[date]
) -> dict[Target, list[date]]:
    """Stage the stale days of the targets' examples, and drop those that are no longer `logged`. Return the former."""
    with ExitStack() as stack:
        stale = {}
        for target in targets:
            table, wanted = run.own(EXAMPLES[target]), _parameters(run, target, logged)
            transaction.drop(table, set(run.warehouse.days(table)) - set(wanted))
            stale[target] = stack.enter_context(transaction.rebuilding(table, run.site, wanted, wanted))
        if any(stale.values()):
            with run.stage("Building the examples") as report:
                _build(run, transaction, stale, logged, report)
    return stale


def _build(
    run: Run,
    transaction: Transaction,
    stale: dict[Target, list[date]],
    logged: list[date],
    report: Callable[[str], None],
) -> None:
    store, all_days = (
        FeatureStore(run, transaction, logged[-1]),
        sorted({day for days in stale.values() for day in days}),
    )
    for start in range(0, len(all_days), _DAYS_A_JOB):
        job = all_days[start : start + _DAYS_A_JOB]
        report(f"{job[0]} to {job[-1]}")
        days = {target: some for target, own in stale.items() if (some := [day for day in own if day in job])}
        examples = store.labelled({target: sample_of(run, some) for target, some in days.items()}, logged)
        transaction.write_parts(
            "target", {target: (run.own(EXAMPLES[target]), days[target]) for target in days}, examples
        )


def sample_of(run: Run, days: Iterable[date]) -> CutSample:
    """Return the sample of non-buyers to store: `share = min(1, max(sample_above, 50 * purchases) / events)`."""
    settings, counts = run.site.features, run.manifest().of(run.outcome).days

    def share(day: DayCounts) -> float:
        enough = max(settings.sample_above, _EVENTS_A_PURCHASE * (day.purchases + day.orders))
        return min(1.0, enough / max(1, day.events))

    return CutSample({day: share(counts.get(day, DayCounts())) for day in days}, settings.idle_share)


def _parameters(run: Run, target: Target, logged: list[date]) -> dict[date, tuple]:
    """Return the days that should have examples, each with what shapes them besides the table's declared inputs."""
    days = labelled_days(logged, run.spec, target)
    shares, first, known = sample_of(run, days).shares, logs_begin(run.manifest(), logged[-1]), set(logged)

    def parameters(day: date) -> tuple:
        history_days = min((day - first).days + 1, run.spec.lookback_days)
        if target is not Target.SESSION:
            return shares[day], history_days
        # A session may run into the next day, and has a label only if the day on which it times out is logged.
        return shares[day], history_days, day < logged[-1], [day + timedelta(days=n) in known for n in (1, 2)]

    return {day: parameters(day) for day in days}
