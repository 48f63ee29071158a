"""Evaluates a published night again, with the model versions that scored it. Nothing is registered or published."""

from datetime import date

from intentcast.errors import UserError
from intentcast.registry.access import registry_of
from intentcast.registry.champions import can_score
from intentcast.registry.registry import Version
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.scoring.day import score_day
from intentcast.segments.day import segment_day
from intentcast.segments.members import Membership
from intentcast.storage.tables import CUSTOMER_SCORES, SESSION_SCORES, VISITOR_SCORES
from intentcast.storage.transaction import Transaction

PUBLISHED_IN = {
    Target.VISITOR: (VISITOR_SCORES, "model_version"),
    Target.SESSION: (SESSION_SCORES, "model_version"),
    Target.CHURN: (VISITOR_SCORES, "churn_model_version"),
    Target.CUSTOMER: (CUSTOMER_SCORES, "model_version"),
}
"""The table that has each target's scores, and its column for the model's version."""


def replay_night(run: Run, transaction: Transaction, day: date) -> Membership:
    """Return the membership that today's settings and logs give for `day`. Raise if its models cannot be had."""
    versions = {
        name: {target: version for target in one.targets if (version := _version(one, target, day))}
        for name, one in run.outcomes.items()
    }
    return segment_day(run, transaction, score_day(run, transaction, day, versions))


def _version(run: Run, target: Target, day: date) -> Version | None:
    """Return the version that scored the night, or None if the night skipped this target."""
    table, column = PUBLISHED_IN[target]
    if recorded := run.read(run.own(table), [day]).select(column).dropna().first():
        version = next((one for one in registry_of(run).versions(target) if one.number == recorded[0]), None)
        if version is None:
            raise UserError(f"The registry lacks version {recorded[0]} of the {target} model{run.suffix}.")
    else:
        # A day without sessions records no version, though a segment may ask about the sessions of the days before.
        version = registry_of(run).champion(target) if target is Target.SESSION else None
    if version and not can_score(version, run.spec):
        raise UserError(f"Its {target} model{run.suffix} was trained with other settings than today's.")
    return version
