"""Measures accuracy, drift and lift over the nights up to one day, for `monitor` and the morning report."""

from datetime import date
from functools import partial

from pyspark.sql import functions as F

from intentcast.activation.files import RECORD, Exports
from intentcast.campaigns.lift import Lift
from intentcast.campaigns.tables import count_lifts, refresh_entries
from intentcast.concurrency import concurrently
from intentcast.errors import UserError
from intentcast.features.labels import with_labels
from intentcast.features.store import FeatureStore
from intentcast.identity.owners import with_owners
from intentcast.ingest.feed_checks import logged_days
from intentcast.monitoring.accuracy import LiveAccuracy, count_groups, live_accuracy, matured_nights
from intentcast.monitoring.drift import drift
from intentcast.monitoring.findings import Findings
from intentcast.monitoring.night import ALARMS, Alarms, Night, ServedModel, night_file, suppression_lists
from intentcast.run import Run
from intentcast.segments.arms import CONTROL, arm, split_of
from intentcast.sessions.sessionize import days_around
from intentcast.storage.tables import SEGMENTS, VISITOR_SCORES
from intentcast.storage.transaction import Transaction


def read_nights(run: Run, until: date) -> dict[date, Night]:
    return {day: run.warehouse.record(night_file(day), Night) for day in run.warehouse.days(SEGMENTS) if day <= until}


def observe(
    run: Run, transaction: Transaction, store: FeatureStore, nights: dict[date, Night], each_night: bool = False
) -> dict[str, Findings]:
    """Return each outcome's findings as of the last of `nights`, and store their alarms for `status`.

    With `each_night`, accuracy is also by night.
    """
    day, served = max(nights), {}
    for name in run.outcomes:
        if name not in nights[day].served:
            raise UserError(f"The night of {day} has no record of {name}.\nRun `intentcast nightly --day {day}`.")
        served[name] = {night: record.served[name] for night, record in nights.items() if name in record.served}

    def accuracies() -> dict[str, LiveAccuracy | None]:
        return {
            name: _live_accuracy(one, transaction, store.of(one), nights, served[name], each_night)
            for name, one in run.outcomes.items()
        }

    lifts, accuracy = concurrently(lambda: _lifts(run, transaction, store, nights), accuracies)
    sent = run.warehouse.record(RECORD, Exports).sent
    exported = any(one.day < day and one.people and not one.needed for one in sent)
    found = {
        # People also enter by `since`, or by an export whose record `keep_days` has dropped.
        name: Findings(
            day, run.site.monitor, own[day], accuracy[name], drift(own), lifts[name], exported or bool(lifts[name])
        )
        for name, own in served.items()
    }
    if day >= transaction.record(ALARMS, Alarms).day:
        versions = {name: one.served.version for name, one in found.items()}
        reasons = {name: one.alarms() for name, one in found.items()}
        transaction.put(ALARMS, Alarms(day=day, versions=versions, reasons=reasons))
    return found


def _lifts(
    run: Run, transaction: Transaction, store: FeatureStore, nights: dict[date, Night]
) -> dict[str, dict[str, Lift]]:
    day, since = max(nights), run.site.monitor.since
    # Those who entered last night have had no day to buy in.
    entered = [n for n in nights if (since or n) <= n < day and nights[n].split == nights[day].split]
    refresh_entries(
        run, transaction, store, entered, f"{nights[day].split} {since}", suppression_lists(nights.values())
    )
    return {
        name: count_lifts(one, transaction, store.of(one), entered, day) if entered else {}
        for name, one in run.outcomes.items()
    }


def _live_accuracy(
    run: Run,
    transaction: Transaction,
    store: FeatureStore,
    nights: dict[date, Night],
    served: dict[date, ServedModel],
    each_night: bool,
) -> LiveAccuracy | None:
    spec, segments = run.spec, run.site.segments
    logged = logged_days(run.manifest().of(run.outcome), run.site.nightly, max(served))
    if not (matured := matured_nights(served, logged, spec, run.site.monitor.accuracy_nights)):
        return None
    scores = run.read(run.own(VISITOR_SCORES), matured)
    people = with_owners(scores.drop("visitor_id").distinct(), store.people, spec.zone)
    labelled = with_labels(people, store.purchases(days_around(matured, -1, spec.horizon_days)), spec)

    # Everyone has an arm, in a segment or not. Under another salt or share, other people were held back.
    assigned_alike = [night for night in matured if nights[night].split == split_of(segments)]
    control = F.col("day").isin(assigned_alike) & (arm(F.col("person_id"), segments) == CONTROL)
    labelled = transaction.checkpoint(
        labelled.select("person_id", "day", "probability", "percentile", "label", control.alias("control"))
    )
    return live_accuracy(matured, partial(count_groups, labelled), each_night)
