"""Measures accuracy, drift and lift over the nights up to one day, for `monitor` and the morning report."""

from datetime import date
from functools import partial

from pyspark.sql import functions as F

from intentcast.activation.files import RECORD, Exports
from intentcast.campaigns.lift import Lift
from intentcast.campaigns.tables import count_lifts, refresh_entries
from intentcast.concurrency import concurrently
from intentcast.errors import UserError
from intentcast.features.store import FeatureStore
from intentcast.ingest.feed_checks import logged_days
from intentcast.monitoring.accuracy import (
    LiveAccuracy,
    LiveRevenue,
    count_groups,
    live_accuracy,
    live_revenue,
    matured_nights,
)
from intentcast.monitoring.drift import SCORES, drift
from intentcast.monitoring.findings import Findings, ranking_target
from intentcast.monitoring.kept import ALARMS, Alarms, Measurements
from intentcast.monitoring.model_findings import ModelFindings
from intentcast.monitoring.night import Night, ServedModel, model_key, night_file, suppression_lists
from intentcast.monitoring.published import labelled_scores
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.segments.arms import CONTROL, arm, split_of
from intentcast.storage.tables import SEGMENTS
from intentcast.storage.transaction import Transaction

_Live = tuple[LiveAccuracy | None, LiveRevenue | None]


def read_nights(run: Run, until: date) -> dict[date, Night]:
    return {day: run.warehouse.record(night_file(day), Night) for day in run.warehouse.days(SEGMENTS) if day <= until}


def observe(
    run: Run, transaction: Transaction, store: FeatureStore, nights: dict[date, Night], in_full: bool = False
) -> dict[str, Findings]:
    """Return each outcome's findings as of the last of `nights`, and store them in brief.

    Only `in_full` is the accuracy of every target and of revenue measured, and that of each night. Otherwise it is
    measured for one target of each outcome, and the other figures are the latest that were stored.
    """
    day, settings, record = max(nights), run.site.monitor, transaction.record(ALARMS, Alarms)
    served = {name: _served(one, nights) for name, one in run.outcomes.items()}
    measured = [
        (name, target)
        for name, own in served.items()
        for target in own
        if (target is not Target.SESSION if in_full else target is ranking_target(own))
    ]

    def accuracies() -> dict[tuple[str, Target], _Live]:
        return {
            (name, target): _live(run.of(name), transaction, store, nights, served[name][target], in_full)
            for name, target in measured
        }

    lifts, live = concurrently(lambda: _lifts(run, transaction, store, nights), accuracies)
    sent = run.warehouse.record(RECORD, Exports).sent
    exported = any(one.day < day and one.people and not one.needed for one in sent)
    found = {}
    for name, one in run.outcomes.items():
        # People also enter by `since`, or by an export whose record `keep_days` has dropped.
        campaigns, models = exported or bool(lifts[name]), {}
        for target, own in served[name].items():
            accuracy, revenue = live.get((name, target), (None, None))
            kept = {} if in_full else record.measurements
            earlier = kept.get(model_key(name, target), Measurements()).repeated_on(day)
            models[target] = ModelFindings(day, settings, own[day], accuracy, drift(own), campaigns, revenue, earlier)
        skipped = [target for target in one.targets if target not in models and not target.is_essential]
        found[name] = Findings(day, settings, models, lifts[name], campaigns, skipped)
    if day >= record.day:
        transaction.put(ALARMS, _in_brief(day, found))
    return found


def _served(run: Run, nights: dict[date, Night]) -> dict[Target, dict[date, ServedModel]]:
    """Return the models of each night, for those of the outcome's targets that the last night scored."""
    day, keys = max(nights), {target: model_key(run.outcome_name, target) for target in run.targets}
    found = {
        target: {night: record.served[key] for night, record in nights.items() if key in record.served}
        for target, key in keys.items()
        if key in nights[day].served
    }
    if not found and any(target.is_essential for target in keys):
        raise UserError(
            f"The night of {day} has no record of {run.outcome_name}.\nRun `intentcast nightly --day {day}`."
        )
    return found


def _in_brief(day: date, found: dict[str, Findings]) -> Alarms:
    models = {model_key(name, target): one for name, own in found.items() for target, one in own.models.items()}
    return Alarms(
        day=day,
        versions={key: one.served.version for key, one in models.items()},
        reasons={key: one.alarms() for key, one in models.items()},
        drift={key: one.drift[SCORES] for key, one in models.items() if SCORES in one.drift},
        measurements={key: one.measurements for key, one in models.items()},
    )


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


def _live(
    run: Run,
    transaction: Transaction,
    store: FeatureStore,
    nights: dict[date, Night],
    served: dict[date, ServedModel],
    in_full: bool,
) -> _Live:
    segments, target = run.site.segments, served[max(served)].target
    logged = logged_days(run.manifest().of(run.outcome), run.site.nightly, max(served))
    if not (matured := matured_nights(served, logged, run.spec, run.site.monitor.accuracy_nights)):
        return None, None
    with_revenue = in_full and target.has_revenue
    labelled = labelled_scores(run, store.of(run), target, matured, with_revenue)

    # Everyone has an arm, in a segment or not. Under another salt or share, other people were held back.
    assigned_alike = [night for night in matured if nights[night].split == split_of(segments)]
    control = F.col("day").isin(assigned_alike) & (arm(F.col("person_id"), segments) == CONTROL)
    labelled = transaction.checkpoint(labelled.withColumn("control", control))
    accuracy = live_accuracy(matured, partial(count_groups, labelled), each_night=in_full)
    return accuracy, live_revenue(labelled) if with_revenue else None
