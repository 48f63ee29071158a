"""Scores one day's visitors and sessions, for every outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.features.store import FeatureStore
from intentcast.models.bundle import Bundle, for_executors
from intentcast.registry.access import registry_of
from intentcast.registry.registry import Version
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.scoring.night_pass import SCORED, scored_examples
from intentcast.sessions.sessionize import days_around
from intentcast.storage.transaction import Transaction


@dataclass(frozen=True)
class Scores:
    """One outcome's scores."""

    versions: Mapping[Target, Version]
    bundles: Mapping[Target, Bundle]
    rows: DataFrame
    """The columns of `SCORED`, for both targets."""

    @property
    def visitors(self) -> DataFrame:
        return self.rows.where(F.col("target") == Target.VISITOR)

    @property
    def sessions(self) -> DataFrame:
        """Their score is `intent`."""
        names = {"intent": F.col("probability"), "started_at": F.timestamp_micros("started_micros")}
        return self.rows.where(F.col("target") == Target.SESSION).withColumns(names)


@dataclass(frozen=True)
class ScoredDay:
    day: date
    store: FeatureStore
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
    run: Run, transaction: Transaction, day: date, versions: Mapping[str, Mapping[Target, Version]]
) -> ScoredDay:
    """Compute features and run the `versions` on them, in one pass over the events for each outcome.

    The models travel inside the task, so executors need no access to the registry, and all use the same version.
    """
    scored = ScoredDay(day, FeatureStore(run, transaction, day), {})
    for name, one in run.outcomes.items():
        store = scored.store.of(one)
        bundles = {target: registry_of(one).bundle(version) for target, version in versions[name].items()}
        work = partial(scored_examples, day, {target: for_executors(bundle) for target, bundle in bundles.items()})
        rows = store.through_kernel(store.kernel_input([day], _session_days(one, day)), work, SCORED)
        scored.outcomes[name] = Scores(versions[name], bundles, transaction.checkpoint(rows))
    run.record.model_versions |= {name: version.number for name, version in scored.versions_by_name().items()}
    return scored


def _session_days(run: Run, day: date) -> set[date]:
    """Return as many days as any segment of the run's outcome asks about."""
    asking = [one for one in run.site.all_segments.values() if one.by_intent and one.outcome == run.outcome_name]
    return days_around([day], max((one.intent_days for one in asking), default=1) - 1, 0)
