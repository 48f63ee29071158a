"""`features`: events to the training examples of both targets."""

from collections.abc import Iterable
from datetime import date, timedelta
from hashlib import sha256

from pydantic import BaseModel
from pyspark.sql import functions as F

from intentcast.console import say
from intentcast.features.attribute_store import attribute_digests
from intentcast.features.sampling import CutSample
from intentcast.features.store import FeatureStore, logs_begin
from intentcast.features.visitor_cuts import labelled_days
from intentcast.ingest.usable_days import usable_days
from intentcast.purchases.tables import purchase_totals
from intentcast.schemas import EXAMPLES, Target
from intentcast.steps.context import Run
from intentcast.steps.sessionize import ingest_late_rows
from intentcast.storage.manifest import DayCounts, Manifest
from intentcast.storage.transaction import begin_transaction

# Bounds how much history one Spark job holds for a person.
_DAYS_A_JOB = 90
# Every buyer is kept, and a sample of at least this size keeps them the smaller class.
_EVENTS_A_PURCHASE = 50


class _Sources(BaseModel):
    """A digest of all that each day of examples was made from."""

    digests: dict[Target, dict[date, str]] = {}


def features(run: Run, targets: Iterable[Target] = Target) -> None:
    """Write the days of examples that are missing or out of date."""
    ingest_late_rows(run)
    logged, manifest, record = usable_days(run), run.manifest(), f"{run.named('_examples')}.json"
    sources = run.warehouse.record(record, _Sources)
    for target in targets:
        table, digests = run.own(EXAMPLES[target]), _digests(run, manifest, target, logged)
        stored = set(run.warehouse.days(table))
        stale = [
            day for day in digests if day not in stored or sources.digests.get(target, {}).get(day) != digests[day]
        ]
        if not stale and stored == set(digests):
            continue
        with run.step(f"Building {target} examples") as progress, begin_transaction(run.warehouse) as transaction:
            store = FeatureStore(run, transaction, logged[-1])
            for start in range(0, len(stale), _DAYS_A_JOB):
                days = stale[start : start + _DAYS_A_JOB]
                progress(f"{days[0]} to {days[-1]}")
                if target is Target.VISITOR:
                    cuts = store.labelled_visitors(days, sample_of(run, days))
                else:
                    cuts = store.labelled_sessions(days, logged, sample_of(run, days))
                transaction.write(table, days, store.examples(cuts, target, days).hint("rebalance", F.col("day")))
            transaction.drop(table, stored - set(digests))
            sources.digests[target] = digests
            transaction.put(record, sources)
            say(f"  {transaction.read(run.spark, table, digests).count():,} examples on {len(digests):,} days")


def sample_of(run: Run, days: Iterable[date]) -> CutSample:
    """Training takes only so many examples, so a large site's days store no more of the others than a smaller one's."""
    settings, counts = run.site.features, run.manifest().of(run.outcome).days

    def share(day: DayCounts) -> float:
        enough = max(settings.sample_above, _EVENTS_A_PURCHASE * (day.purchases + day.orders))
        return min(1.0, enough / day.events)

    return CutSample({day: share(counts[day]) for day in days}, settings.idle_share)


def _digests(run: Run, manifest: Manifest, target: Target, logged: list[date]) -> dict[date, str]:
    """A day's examples depend on the settings, and on every day up to the end of their labels."""
    site, spec = run.site, run.spec
    parts: dict[date, list[int]] = {}
    for entry in manifest.files.values():
        for day, part in entry.taken.items():
            parts.setdefault(day, []).append(part.checksum)

    customers = attribute_digests(run, manifest.dated(logged[-1]))
    bought = purchase_totals(run).days
    so_far = sha256(f"{spec} {site.features} {manifest.built_with} {logs_begin(run, logged[-1])}".encode())
    up_to = {}
    for day in manifest.dated(logged[-1]):
        so_far.update(f"{day} {sum(parts.get(day, []))} {day in logged} {customers[day]} {bought.get(day)}".encode())
        up_to[day] = so_far.hexdigest()[:16]

    if target is Target.VISITOR:
        return {day: up_to[day + timedelta(days=spec.horizon_days)] for day in labelled_days(logged, spec)}
    return {day: up_to[max(other for other in up_to if other <= day + timedelta(days=2))] for day in logged}
