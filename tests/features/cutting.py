"""Cuts and examples straight from inline events."""

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.examples import build_examples
from intentcast.features.session_cuts import session_cuts
from intentcast.features.visitor_cuts import active_devices, days_seen, visitor_cuts, with_labels
from intentcast.identity.links import first_logins, people
from intentcast.identity.owners import by_owner
from intentcast.purchases.activity import activity
from intentcast.schemas import Target
from intentcast.sessions.sessionize import days_around, number_sessions
from tests.rows import MEANING, day, purchases_in

SPEC = FeatureSpec(MEANING)
MARCH = sorted(days_around([day("03-01")], 0, 30))


def people_in(log):
    return people(first_logins(log)).localCheckpoint()


def cuts(log, target, days, spec=SPEC, logged=MARCH, purchases=None):
    known, purchases = people_in(log), purchases or purchases_in(log, spec.mapping)
    if target is Target.SESSION:
        numbered = number_sessions(activity(log, purchases), spec.gap, spec.zone)
        return session_cuts(numbered, known, days, logged, spec)
    unlabelled = visitor_cuts(active_devices(days_seen(log, spec), known, days, spec))
    return with_labels(unlabelled, by_owner(purchases, known), spec)


def examples(log, target, days, spec=SPEC, **options):
    purchases = purchases_in(log, spec.mapping)
    found = cuts(log, target, days, spec, purchases=purchases).localCheckpoint()
    return build_examples(found, activity(log, purchases), target, spec, **options)
