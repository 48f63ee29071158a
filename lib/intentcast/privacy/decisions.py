"""What a night decided about one person: their arm, their segments and their exports, each with its cause.

The published tables say what was decided. Only the causes come from evaluating the night again.
"""

from dataclasses import dataclass, field
from datetime import date

from pyspark.sql import Column
from pyspark.sql import functions as F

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
    """Its conditions in today's settings, which is empty if they no longer have it or it is withheld."""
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
        notes.append(
            "The segments' conditions, the reasons and the causes are withheld, since they draw on a device that "
            "others have used too. Being in a segment may be due to what those others did."
        )
    elif subject.person.shared:
        notes.append("A device that several people use is scored by itself, and its segments are not shown.")
    causes: Causes | None
    try:
        causes, arms = _replayed(run, transaction, day, theirs)
    except UserError as error:
        causes, arms = None, {}
        run.warn(f"{day} cannot be evaluated again, so the causes are missing. {' '.join(str(error).splitlines())}")
        notes.append("The causes of being left out of a segment could not be worked out.")

    known = sorted({row.person_id for row in listed}.union(causes or ()))
    arms = arms if night.split == split_of(run.site.segments) else {}
    arms |= {row.person_id: row.arm for row in listed}
    members = {(row.person_id, row.segment): [] if row.person_id in mixed else row.reasons or [] for row in listed}
    exports = deliveries(run, transaction, day, members.keys())
    names = dict.fromkeys([*night.sizes, *(row.segment for row in listed), *run.site.enabled_segments])

    def standing(person_id: str | None, name: str) -> Standing:
        segment, member = run.site.enabled_segments.get(name), (person_id or "", name)
        # A condition that is met or missed would retell what someone else did on a device that was linked to them.
        now, is_shown = None, person_id not in mixed
        if segment and is_shown and causes is not None:
            now = causes[person_id][name] if person_id in causes else _NOT_SCORED
        # A night from before the records of nights has no sizes.
        is_member, was_published = member in members, name in night.sizes or not night.sizes
        return Standing(
            segment=name,
            definition=described(segment) if segment and is_shown else "",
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


def _replayed(run: Run, transaction: Transaction, day: date, theirs: Column) -> tuple[Causes, dict[str | None, str]]:
    """Return the causes, and the arm of each `person_id` by today's settings."""
    chosen, settings = replay_night(run, transaction, day), run.site.segments
    causes, arms = {}, {}
    for row in chosen.people.where(theirs).withColumn("arm", arm(F.col("arm_id"), settings)).collect():
        causes[row.person_id] = {name: why_out(chosen, name, settings, row.asDict()) for name in chosen.segments}
        arms[row.person_id] = row.arm
    return causes, arms
