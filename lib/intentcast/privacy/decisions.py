"""What a night decided about one person: their arm, their segments and their exports, each with its cause.

The published tables say what was decided. Only the causes come from evaluating the night again.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.config.conditions import MEASURES
from intentcast.errors import UserError
from intentcast.monitoring.night import Night, night_file
from intentcast.privacy.deliveries import Delivery, deliveries
from intentcast.privacy.replay import replay_night
from intentcast.privacy.subject import Subject
from intentcast.run import Run
from intentcast.segments.arms import arm, split_of
from intentcast.segments.standing import why_out
from intentcast.segments.wording import described
from intentcast.storage.tables import SEGMENTS
from intentcast.storage.transaction import Transaction

Causes = dict[str, dict[str, dict[str, str]]]
"""For each `person_id` that the night scored and each segment, the result of `why_out`."""

_NOT_SCORED = {"scored": "Was not scored, for lack of a recent visit or a purchase."}


@dataclass(frozen=True)
class Standing:
    """Whether a person was in one segment, and why."""

    segment: str
    definition: str
    """Its conditions in today's settings, which is empty if they no longer have it."""
    is_suppression: bool
    is_member: bool
    reasons: list[str]
    """A member's published reasons."""
    causes: dict[str, str]
    """For anyone else, a sentence for each setting that left them out."""
    change: str = ""
    """A sentence, if evaluating the night again no longer gives what was published."""
    exports: list[Delivery] = field(default_factory=list)
    """For a member, one for each destination that the night's list was exported to."""


@dataclass(frozen=True)
class Profile:
    """One `person_id` of theirs. There are several if no login had linked their devices or orders by that night."""

    person_id: str | None
    """It is None if the night did not score them."""
    arm: str | None
    """It is None if the night did not score them, or dealt the arms with other settings and listed them nowhere."""
    segments: dict[str, Standing]


@dataclass(frozen=True)
class Decisions:
    """One night's decisions about a person."""

    day: date
    profiles: list[Profile]
    notes: list[str]
    """What limits this account."""


def find_decisions(run: Run, transaction: Transaction, subject: Subject, day: date) -> Decisions:
    """Return the subject's standing in each segment of a published night, and in any that the settings have gained."""
    links, night = subject.links_on(day), run.warehouse.record(night_file(day), Night)
    theirs = subject.is_their_person() | F.col("person_id").isin([link.person_id for link in links])
    listed = run.read(SEGMENTS, [day]).where(theirs).select("person_id", "segment", "arm", "reasons").collect()
    mixed, notes = {link.person_id for link in links if link.is_mixed}, []
    if mixed:
        notes.append("Reasons and values are withheld, since they draw on a device that others have used too.")
    elif subject.person.shared:
        notes.append("A device that several people use is scored by itself, and its segments are not shown.")
    try:
        causes: Causes | None = _causes(run, transaction, day, theirs, mixed)
    except UserError as error:
        causes = None
        run.warn(f"{day} cannot be evaluated again, so the causes are missing. {' '.join(str(error).splitlines())}")
        notes.append("The causes of being left out of a segment could not be worked out.")

    known = sorted({row.person_id for row in listed}.union(causes or ()))
    arms = _arms(run, known) if night.split == split_of(run.site.segments) else {}
    arms |= {row.person_id: row.arm for row in listed}
    members = {(row.person_id, row.segment): [] if row.person_id in mixed else row.reasons or [] for row in listed}
    exports = deliveries(run, transaction, day, members.keys())
    names = dict.fromkeys([*night.sizes, *(row.segment for row in listed), *run.site.enabled_segments])

    def standing(person_id: str | None, name: str) -> Standing:
        segment, member = run.site.enabled_segments.get(name), (person_id or "", name)
        now = None
        if segment and causes is not None:
            now = causes[person_id][name] if person_id in causes else _NOT_SCORED
        # A night from before the records of nights has no sizes.
        is_member, was_published = member in members, name in night.sizes or not night.sizes
        return Standing(
            segment=name,
            definition=described(segment) if segment else "",
            is_suppression=name in night.suppressed,
            is_member=is_member,
            reasons=members.get(member, []),
            causes=now if now and not is_member and was_published else {},
            change=_change(is_member, now, was_published) if segment else "The settings no longer have this segment.",
            exports=exports.get(member, []),
        )

    profiles = [Profile(one, arms.get(one), {name: standing(one, name) for name in names}) for one in known or [None]]
    return Decisions(day, profiles, notes)


def _change(is_member: bool, now: dict[str, str] | None, was_published: bool) -> str:
    """`now` has the causes by today's settings and logs. It is empty if those give a member, and None if unknown."""
    if was_published and (now is None or is_member != bool(now)):
        return ""
    since = "The settings or the logs have changed since." if was_published else "That night had no such segment."
    if now is None:
        return since
    return " ".join([since, f"Evaluated again, the result is “{'out' if now else 'in'}”.", *now.values()])


def _causes(run: Run, transaction: Transaction, day: date, theirs: Column, mixed: Collection[str]) -> Causes:
    chosen, found = replay_night(run, transaction, day), {}
    measures = {f"{name}_{outcome}" for name in MEASURES for outcome in run.outcomes}
    for person in chosen.people.where(theirs).collect():
        withheld = measures if person.person_id in mixed else ()
        row = {column: value for column, value in person.asDict().items() if column not in withheld}
        found[person.person_id] = {name: why_out(chosen, name, run.site.segments, row) for name in chosen.segments}
    return found


def _arms(run: Run, ids: list[str]) -> dict[str | None, str]:
    people = run.spark.createDataFrame(pa.table({"person_id": pa.array(ids, pa.string())}))
    return {row[0]: row[1] for row in people.select("person_id", arm(F.col("person_id"), run.site.segments)).collect()}
