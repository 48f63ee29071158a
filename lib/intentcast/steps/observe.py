"""Gathers what came of the nights up to one day. `monitor` and the morning report both tell it."""

from datetime import date, timedelta

from intentcast.errors import UserError
from intentcast.features.owners import with_owners
from intentcast.features.visitor_cuts import labelled_days, with_labels
from intentcast.logs.health import logged_days
from intentcast.monitoring.accuracy import Hindsight, hindsight
from intentcast.monitoring.drift import drift
from intentcast.monitoring.findings import Findings
from intentcast.monitoring.night import Night, left_alone, night_file
from intentcast.schemas import SEGMENTS, VISITOR_SCORES
from intentcast.sessions.sessionize import days_around
from intentcast.steps.context import Run
from intentcast.steps.history import History
from intentcast.steps.lift import count_lifts, stage_entries
from intentcast.warehouse.change import Change


def read_nights(run: Run, until: date) -> dict[date, Night]:
    return {day: run.warehouse.record(night_file(day), Night) for day in run.warehouse.days(SEGMENTS) if day <= until}


def observe(
    run: Run, change: Change, history: History, nights: dict[date, Night], each_night: bool = False
) -> dict[str, Findings]:
    """By outcome, as of the last of `nights`."""
    day = max(nights)
    # Those who entered last night have had no day to buy in.
    entered = [n for n in nights if (run.site.monitor.since or n) <= n < day and nights[n].split == nights[day].split]
    stage_entries(
        run, change, history, entered, f"{nights[day].split} {run.site.monitor.since}", left_alone(nights.values())
    )
    found = {}
    for name, one in run.outcomes.items():
        if name not in nights[day].served:
            raise UserError(f"The night of {day} has no record of {name}.\nRun `intentcast nightly --day {day}`.")
        served = {night: record.served[name] for night, record in nights.items() if name in record.served}
        versions = {night: model.version for night, model in served.items()}
        found[name] = Findings(
            day,
            run.site.monitor,
            served[day],
            _hindsight(one, change, history.of(one), versions, each_night),
            drift([model.profile for model in served.values() if model.version == versions[day]]),
            count_lifts(one, change, history.of(one), entered, day) if entered else {},
        )
    return found


def _hindsight(
    run: Run, change: Change, history: History, versions: dict[date, int], each_night: bool
) -> Hindsight | None:
    """Of the latest nights whose whole horizon is in the logs."""
    day, question = max(versions), run.question
    known = set(labelled_days(logged_days(run.manifest().of(run.outcome), run.site.nightly, day), question))
    recent = day - timedelta(days=question.horizon_days + question.lookback_days)
    if not (nights := [n for n in versions if n in known and n > recent][-run.site.monitor.accuracy_nights :]):
        return None
    scores = run.warehouse.read(run.spark, run.own(VISITOR_SCORES), nights)
    people = with_owners(scores.drop("visitor_id").distinct(), history.people, question.zone)
    labelled = with_labels(people, history.purchases(days_around(nights, -1, question.horizon_days)), question)
    labelled = change.spill(labelled.select("person_id", "day", "probability", "percentile", "model", "label"))
    return hindsight(labelled, {night: versions[night] for night in nights}, versions[day], each_night)
