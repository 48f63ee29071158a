"""Scores one day's people and sessions, for every outcome."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import groupby

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.features.store import FeatureStore
from intentcast.ingest.feed_checks import logged_days
from intentcast.models.bundle import Bundle, for_executors
from intentcast.models.forecast import Forecast
from intentcast.registry.access import registry_of
from intentcast.registry.registry import Version
from intentcast.run import Run
from intentcast.schemas import USER_MARK, Target
from intentcast.scoring.level import LevelCheck, corrected, fitted_level, maturing_days
from intentcast.scoring.night_pass import LEVEL, PERSON, SCORED, SESSION, scored_examples
from intentcast.sessions.sessionize import days_around
from intentcast.storage.transaction import Transaction


@dataclass(frozen=True)
class Scores:
    """One outcome's scores."""

    versions: Mapping[Target, Version]
    """The targets that were scored. One that is switched off, or has no model yet, is missing."""
    bundles: Mapping[Target, Bundle]
    rows: DataFrame
    """The columns of `SCORED`, for all targets."""
    levels: Mapping[Target, float]
    """The level at which each scored target's probabilities are published. It is 1 where nothing is corrected."""

    @property
    def people(self) -> DataFrame:
        """Everyone who visited in the look-back or has bought, with their published scores and what segments ask about.

        A score is null where its target does not apply. `listed_devices` has the devices of their visits in the
        look-back or, if they made none, all their devices.
        """

        def probability(target: Target) -> Column:
            return corrected(F.col(f"{target}_score"), self.levels.get(target, 1))

        devices = F.filter("owners", lambda owner: ~owner.startswith(USER_MARK))
        columns = {
            "listed_devices": F.when(F.col("seen_on").isNull(), devices).otherwise(F.col("listed_devices")),
            "probability": probability(Target.VISITOR),
            "expected_revenue": probability(Target.VISITOR) * F.col("visitor_amount"),
            "churn_probability": 1 - probability(Target.CHURN),
            "customer_probability": probability(Target.CUSTOMER),
            "customer_expected_revenue": probability(Target.CUSTOMER) * F.col("customer_amount"),
            "past_revenue": F.col("spent"),
            "orders": F.col("orders").cast("int"),
            "days_since_order": F.datediff("day", "bought_on"),
        }
        return self.rows.where(F.col("kind") == PERSON).select(
            *("person_id", "linked_user", "owners", "cut", "seen_on", "active", "traits"),
            *("basket_value", "seconds_since_cart"),
            *(one.alias(name) for name, one in columns.items()),
        )

    @property
    def sessions(self) -> DataFrame:
        """Their score is `intent`."""
        names = {"intent": F.col("session_score"), "started_at": F.timestamp_micros("started_micros")}
        return self.rows.where(F.col("kind") == SESSION).withColumns(names)

    def uncorrected(self, target: Target) -> DataFrame:
        """Return the rows that the target scored, with its model's own output as `probability`."""
        return self.rows.withColumn("probability", F.col(f"{target}_score")).where(F.col("probability").isNotNull())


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
        scored.outcomes[name] = _scores(one, transaction, scored.store.of(one), day, versions[name])
    run.record.model_versions |= {name: version.number for name, version in scored.versions_by_name().items()}
    return scored


def _scores(
    run: Run, transaction: Transaction, store: FeatureStore, day: date, versions: Mapping[Target, Version]
) -> Scores:
    bundles = {target: registry_of(run).bundle(version) for target, version in versions.items()}
    sent = {target: for_executors(bundle) for target, bundle in bundles.items()}
    check = _level_check(run, day, sent)
    days: dict[Target, Collection[date]] = dict.fromkeys(check.bundles, check.days) if check else {}
    if Target.SESSION in versions:
        days[Target.SESSION] = _session_days(run, day)
    given = replace(store.kernel_input(days, unlabelled=[day]), refunds=None)
    rows = transaction.checkpoint(store.through_kernel(given, partial(scored_examples, day, sent, check), SCORED))
    return Scores(versions, bundles, rows, dict.fromkeys(versions, 1.0) | (_levels(rows) if check else {}))


def _level_check(run: Run, day: date, bundles: Mapping[Target, Bundle]) -> LevelCheck | None:
    manifest = run.manifest().of(run.outcome)
    days = maturing_days(logged_days(manifest, run.site.nightly, day), day)
    following = {target: bundle for target, bundle in bundles.items() if Forecast.in_bundle(bundle).maturity}
    look_back = days_around([day], run.spec.lookback_days - 1, 0) & manifest.days.keys()
    events = sum(manifest.days[one].events for one in look_back)
    return LevelCheck(day, days, following, events) if days and following else None


def _levels(rows: DataFrame) -> dict[Target, float]:
    sums = rows.where(F.col("kind") == LEVEL).groupBy("target", "level").sum("observed", "expected").collect()
    found = {}
    for target, own in groupby(sorted(sums), key=lambda row: row.target):
        _, _, observed, expected = zip(*own, strict=True)
        found[Target(target)] = fitted_level(observed[0], expected)
    return found


def _session_days(run: Run, day: date) -> set[date]:
    """Return as many days as any segment of the run's outcome asks about."""
    asking = [one for one in run.site.all_segments.values() if one.by_intent and one.outcome == run.outcome_name]
    return days_around([day], max((one.intent_days for one in asking), default=1) - 1, 0)
