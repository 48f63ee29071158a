"""Scores one day's visitors and sessions, for every outcome."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame

from intentcast.features.session_cuts import intent_cuts
from intentcast.features.store import FeatureStore
from intentcast.models.bundle import Bundle
from intentcast.registry.access import registry_of
from intentcast.registry.registry import Version
from intentcast.run import Run
from intentcast.schemas import FEATURES, Target
from intentcast.scoring.score import scorer
from intentcast.sessions.sessionize import days_around
from intentcast.storage.transaction import Transaction


@dataclass(frozen=True)
class Scores:
    """One outcome's scores. The examples keep their features, from which the members' reasons are found later."""

    versions: Mapping[Target, Version]
    bundles: Mapping[Target, Bundle]
    examples: Mapping[Target, DataFrame]


@dataclass(frozen=True)
class ScoredDay:
    day: date
    store: FeatureStore
    visitors: DataFrame
    """The `visitor` cuts: everyone who was active in the look-back."""
    outcomes: dict[str, Scores]
    """By the outcome's name, with the main one first."""

    def versions_by_name(self) -> dict[str, Version]:
        """Return the versions under the names that the `runs` table gives them, such as `visitor_quote`."""
        return {
            f"{target}_{name}" if place else str(target): version
            for place, (name, scores) in enumerate(self.outcomes.items())
            for target, version in scores.versions.items()
        }


def score_day(
    run: Run,
    transaction: Transaction,
    day: date,
    versions: Mapping[str, Mapping[Target, Version]],
    report: Callable[[str], None],
) -> ScoredDay:
    """Compute features and run each outcome's `versions` on them, in one pass for each target."""
    store = FeatureStore(run, transaction, day)
    cuts = transaction.checkpoint(store.visitors(day))
    outcomes = {}
    for name, one in run.outcomes.items():
        bundles = {target: registry_of(one).bundle(version) for target, version in versions[name].items()}
        report(f"Sessions{one.suffix}")
        sessions = transaction.checkpoint(_score_sessions(one, store.of(one), day, bundles[Target.SESSION]))
        report(f"Visitors{one.suffix}")
        added = {"probability": scorer(bundles[Target.VISITOR])}
        examples = store.of(one).examples(cuts, Target.VISITOR, [day], added=added)
        visitors = transaction.checkpoint(examples.select("person_id", "active", *FEATURES.names, "probability"))
        outcomes[name] = Scores(versions[name], bundles, {Target.SESSION: sessions, Target.VISITOR: visitors})
    scored = ScoredDay(day, store, cuts, outcomes)
    run.record.model_versions |= {name: version.number for name, version in scored.versions_by_name().items()}
    return scored


def _score_sessions(run: Run, store: FeatureStore, day: date, bundle: Bundle) -> DataFrame:
    """Score as many days as any segment asks about. A session with no page view before its purchase has no `intent`."""
    asking = [one for one in run.site.all_segments.values() if one.by_intent and one.outcome == run.outcome_name]
    days = days_around([day], max((one.intent_days for one in asking), default=1) - 1, 0)
    cuts = intent_cuts(store.numbered(days), store.people, days, run.spec)
    examples = store.examples(cuts, Target.SESSION, days, added={"intent": scorer(bundle)})
    intents = examples.select("session_id", *FEATURES.names, "intent")
    return store.sessions(days).drop("page_views").join(intents.hint("merge"), "session_id", "left")
