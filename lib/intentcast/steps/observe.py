"""Gathers what came of the nights up to one day. `monitor` and the morning report both tell it."""

from datetime import date, timedelta
from hashlib import sha256

from pydantic import BaseModel
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.features.owners import with_owners
from intentcast.features.visitor_cuts import labelled_days, with_labels
from intentcast.logs.health import logged_days
from intentcast.monitoring.accuracy import Hindsight, hindsight
from intentcast.monitoring.drift import drift
from intentcast.monitoring.entries import ALL_SEGMENTS, ALL_TARGETED, first_entries, lifts, with_spending
from intentcast.monitoring.findings import Findings
from intentcast.monitoring.lift import Lift
from intentcast.monitoring.night import Night, left_alone, night_file
from intentcast.schemas import ENTRIES, SEGMENTS, UNDATED, VISITOR_SCORES
from intentcast.sessions.sessionize import days_around
from intentcast.steps.context import Run
from intentcast.steps.history import History
from intentcast.warehouse.change import Change
from intentcast.warehouse.store import day_folder

_SOURCES = "_entries.json"


class _Sources(BaseModel):
    """A digest of the segments that each day of entries was made from."""

    digests: dict[date, str] = {}
    count: str = ""
    """The dealing of the arms and the first night. With another, everyone enters anew."""


def read_nights(run: Run, until: date) -> dict[date, Night]:
    return {day: run.warehouse.record(night_file(day), Night) for day in run.warehouse.days(SEGMENTS) if day <= until}


def observe(
    run: Run, change: Change, history: History, nights: dict[date, Night], each_night: bool = False
) -> dict[str, Findings]:
    """By outcome, as of the last of `nights`."""
    day = max(nights)
    # Those who entered last night have had no day to buy in.
    entered = [n for n in nights if (run.site.monitor.since or n) <= n < day and nights[n].split == nights[day].split]
    _stage_entries(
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
            _lifts(one, change, history.of(one), entered, day) if entered else {},
        )
    return found


def _stage_entries(
    run: Run, change: Change, history: History, nights: list[date], count: str, suppressed: list[str]
) -> None:
    """Bring `_entries` up to date, from the first of these nights whose segments are new or have been replaced."""
    sources, kept = run.warehouse.record(_SOURCES, _Sources), set(run.warehouse.days(ENTRIES))
    if sources.count != count:
        change.drop(ENTRIES, kept)
        sources, kept = _Sources(count=count), set()

    def digest(night: date) -> str:
        # Spark names each file that it writes anew.
        names = sorted(path.name for path in (run.warehouse.root / day_folder(SEGMENTS, night)).iterdir())
        return sha256(f"{suppressed} {names}".encode()).hexdigest()[:16]

    digests = {night: digest(night) for night in nights}
    if stale := [night for night in nights if sources.digests.get(night) != digests[night] or night not in kept]:
        settled, anew = [n for n in nights if n < stale[0]], [n for n in nights if n >= stale[0]]
        members = run.warehouse.read(run.spark, SEGMENTS, anew)
        people = with_owners(
            members.select("outcome", "segment", "person_id", "arm", "day"), history.people, run.question.zone
        )
        earlier = run.warehouse.read(run.spark, ENTRIES, kept & {UNDATED, *settled})
        change.write(ENTRIES, anew, first_entries(people.select(*earlier.columns), earlier, suppressed))
        sources.digests = digests
    change.put(_SOURCES, sources)


def _lifts(run: Run, change: Change, history: History, entered: list[date], day: date) -> dict[str, Lift]:
    window, name = run.site.monitor.lift_days, run.outcome_name
    entries = change.read(run.spark, ENTRIES, entered).where(F.col("outcome") == name)
    found = lifts(with_spending(entries, history.purchases(days_around(entered, -1, window)), window), day)
    # A campaign that has ended, and whose segment is gone from the settings, still has its result.
    in_order = (ALL_TARGETED, *run.site.all_segments, *sorted(set(found) - {ALL_SEGMENTS}), ALL_SEGMENTS)
    return {segment: found[segment] for segment in in_order if segment in found}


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
