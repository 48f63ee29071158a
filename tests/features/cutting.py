"""Cuts and examples straight from inline events."""

from intentcast.features.examples import build_examples
from intentcast.features.owners import purchases
from intentcast.features.question import Question
from intentcast.features.session_cuts import session_cuts
from intentcast.features.visitor_cuts import active_devices, days_seen, visitor_cuts, with_labels
from intentcast.schemas import Target
from intentcast.sessions.people import first_logins, people
from intentcast.sessions.sessionize import days_around, number_sessions
from tests.rows import MEANING, day

QUESTION = Question(MEANING)
MARCH = sorted(days_around([day("03-01")], 0, 30))


def people_in(log):
    return people(first_logins(log)).localCheckpoint()


def cuts(log, target, days, question=QUESTION, logged=MARCH):
    known = people_in(log)
    if target is Target.SESSION:
        return session_cuts(number_sessions(log, question.gap, question.zone), known, days, logged, question)
    unlabelled = visitor_cuts(active_devices(days_seen(log, question), known, days, question))
    return with_labels(unlabelled, purchases(log, known, question.meaning), question)


def examples(log, target, days, question=QUESTION):
    return build_examples(cuts(log, target, days, question).localCheckpoint(), log, target, question)
