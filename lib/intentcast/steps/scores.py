"""Scores one day for every outcome, and works out who is in which segment. The night and the preview share this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.features.attributes import with_attributes
from intentcast.features.session_cuts import intent_cuts
from intentcast.features.store import FeatureStore
from intentcast.models.bundle import Bundle
from intentcast.registry.champions import serving
from intentcast.registry.registry import Version
from intentcast.schemas import FEATURES, SEGMENTS, Target
from intentcast.scoring.ranks import with_percentile
from intentcast.scoring.score import scorer
from intentcast.segments.arms import arm
from intentcast.segments.causes import never_seen
from intentcast.segments.conditions import Known, with_conditions
from intentcast.segments.members import Chosen, choose
from intentcast.sessions.sessionize import days_around
from intentcast.sources.customers import read_customers
from intentcast.sources.formats import format_of
from intentcast.spark import union
from intentcast.steps.context import Run
from intentcast.storage.transaction import Transaction

Champions = Mapping[str, Mapping[Target, Version]]
"""By the outcome's name."""


@dataclass(frozen=True)
class Scores:
    """Of one outcome. The examples keep their features, so that members' reasons can be found in them."""

    versions: Mapping[Target, Version]
    bundles: Mapping[Target, Bundle]
    examples: Mapping[Target, DataFrame]


@dataclass(frozen=True)
class Scored:
    outcomes: dict[str, Scores]
    chosen: Chosen
    members: DataFrame
    """A row for each person in a segment, with their `arm` and the `model` that ranked them."""


def champions(run: Run, day: date) -> Champions:
    """Looked up once, so that an alias that moves during the night changes nothing."""
    found = {name: {target: serving(one, target, day) for target in Target} for name, one in run.outcomes.items()}
    for name, one in run.outcomes.items():
        run.record.model_versions |= {one.named(target): version.number for target, version in found[name].items()}
    return found


def score_day(
    run: Run, transaction: Transaction, day: date, versions: Champions, progress: Callable[[str], None]
) -> Scored:
    store = FeatureStore(run, transaction, day)
    people = transaction.checkpoint(store.visitors(day))
    outcomes = {}
    for name, one in run.outcomes.items():
        bundles = {target: one.registry.bundle(version) for target, version in versions[name].items()}
        progress(f"Sessions{one.suffix}")
        sessions = transaction.checkpoint(_score_sessions(one, store.of(one), day, bundles[Target.SESSION]))
        progress(f"Visitors{one.suffix}")
        added = {"probability": scorer(bundles[Target.VISITOR])}
        examples = store.of(one).examples(people, Target.VISITOR, [day], added=added)
        visitors = examples.select("person_id", "active", *FEATURES.names, "probability")
        outcomes[name] = Scores(
            versions[name], bundles, {Target.SESSION: sessions, Target.VISITOR: transaction.checkpoint(visitors)}
        )

    progress("Segments")
    segments, known = run.site.all_segments, _known(run, transaction, store, day, people, outcomes)
    chosen = choose(transaction.checkpoint(with_conditions(known, segments, run.site.segments)), segments)
    models = F.create_map(*(F.lit(text) for name in outcomes for text in (name, versions[name][Target.VISITOR].model)))
    members = chosen.members().withColumns(
        {"arm": arm(F.col("person_id"), run.site.segments), "model": models[F.col("outcome")]}
    )
    _warn_of_unseen_events(run, known.events)
    return Scored(outcomes, chosen, members)


def _warn_of_unseen_events(run: Run, events: DataFrame) -> None:
    """A format's own names need not occur. One that the settings add and that does not is likely misspelt."""
    site, usual = run.site, format_of(run.site).mapping
    lists = {f"{key} under [events]": names or () for key, names in site.events}
    lists["events under [outcome]"] = site.outcome.events
    lists |= {f"events under [outcomes.{name}]": one.events for name, one in site.outcomes.items()}
    own = {*usual.views, *usual.carts, *usual.outcome_events, *usual.pings, *usual.refunds}
    places = {name: place for place, names in lists.items() for name in names if name not in own}
    places |= {
        event: f"events under [segments.{n}]" for n, one in site.enabled_segments.items() for event in one.events
    }
    for name in never_seen(events, places):
        run.warn(f'No event of the last {site.features.lookback_days} days is called "{name}". Check {places[name]}.')


def _score_sessions(run: Run, store: FeatureStore, day: date, bundle: Bundle) -> DataFrame:
    """Those of as many days as a segment asks about. One with no page view before its purchase has no `intent`."""
    asking = [one for one in run.site.all_segments.values() if one.by_intent and one.outcome == run.outcome_name]
    days = days_around([day], max((one.intent_days for one in asking), default=1) - 1, 0)
    cuts = intent_cuts(store.numbered(days), store.people, days, run.spec)
    examples = store.examples(cuts, Target.SESSION, days, added={"intent": scorer(bundle)})
    intents = examples.select("session_id", *FEATURES.names, "intent")
    return store.sessions(days).drop("page_views").join(intents.hint("merge"), "session_id", "left")


def _known(
    run: Run,
    transaction: Transaction,
    store: FeatureStore,
    day: date,
    people: DataFrame,
    outcomes: Mapping[str, Scores],
) -> Known:
    segments, visitors = run.site.all_segments.values(), people
    for name, scores in outcomes.items():
        ranked = with_percentile(scores.examples[Target.VISITOR], "probability")
        columns = [F.col(column).alias(f"{column}_{name}") for column in ("probability", "percentile")]
        if name == run.outcome_name:
            columns.append(F.filter("traits", lambda one: one.rlike("^(device|channel|logged_in)=")).alias("traits"))
        people = people.join(ranked.select("person_id", *columns), "person_id", "inner")

    recent = days_around([day], max(segment.days_back for segment in segments) - 1, 0)
    buyers = union([store.of(one).buyers(recent) for one in run.outcomes.values()]).dropDuplicates(["person_id"])
    people = people.unionByName(buyers.join(visitors, "person_id", "anti"), allowMissingColumns=True)
    if attributes := sorted({name for segment in segments for name in segment.attributes}):
        customers = read_customers(run.spark, run.site, attributes, transaction.checkpoint)
        people = with_attributes(people, customers, run.spec.zone)
    return Known(
        day,
        people,
        sessions={name: scores.examples[Target.SESSION] for name, scores in outcomes.items()},
        purchases={name: store.of(one).purchases(recent) for name, one in run.outcomes.items()},
        events=store.events(days_around([day], run.spec.lookback_days - 1, 0)),
        listed=run.warehouse.read(run.spark, SEGMENTS, days_around([day], run.site.capped_days - 1, -1)),
    )
