"""Decides who is in which segment on a scored day. The night and the preview share this."""

from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.features.attributes import with_attributes
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.scoring.day import ScoredDay
from intentcast.scoring.ranks import with_percentile
from intentcast.segments.arms import arm
from intentcast.segments.causes import never_seen, why_empty
from intentcast.segments.conditions import SegmentInputs, with_conditions
from intentcast.segments.members import Membership, choose
from intentcast.segments.sizes import Size, sizes
from intentcast.sessions.sessionize import days_around
from intentcast.sources.customers import read_customers
from intentcast.sources.formats import format_of
from intentcast.storage.tables import SEGMENTS
from intentcast.storage.transaction import Transaction


def segment_day(run: Run, transaction: Transaction, scored: ScoredDay) -> Membership:
    """Return everyone who was scored or has bought lately, with the segments that they are in."""
    segments, known = run.site.all_segments, _known(run, transaction, scored)
    chosen = choose(transaction.checkpoint(with_conditions(known, segments, run.site.segments)), segments)
    _warn_of_unseen_events(run, known.events)
    return chosen


def members_of(run: Run, scored: ScoredDay, chosen: Membership) -> DataFrame:
    """Return a row for each person in a segment, with their `arm` and the `model` that ranked them."""
    names = {
        name: scores.versions[Target.VISITOR].model
        for name, scores in scored.outcomes.items()
        if Target.VISITOR in scores.versions
    }
    models = F.create_map(*(F.lit(text) for pair in names.items() for text in pair))
    return chosen.members().withColumns(
        {"arm": arm(F.col("person_id"), run.site.segments), "model": models[F.col("outcome")]}
    )


def segment_sizes(run: Run, day: date, chosen: Membership, members: DataFrame) -> dict[str, Size]:
    """Return the size of every segment, and warn of each empty one with its cause."""
    found = sizes(members, run.read(SEGMENTS, [day - timedelta(days=1)]))
    for name, people in chosen.too_small.items():
        least = chosen.segments[name].min_size
        run.warn(f"{name} is left empty: it would hold {people:,} people, and its min_size is {least:,}.")
    empty = [name for name in chosen.segments if name not in found and name not in chosen.too_small]
    for name, cause in why_empty(chosen, empty).items():
        run.warn(f"{name} is empty. {cause}")
    return {name: found.get(name, Size(too_small=chosen.too_small.get(name))) for name in chosen.segments}


def _known(run: Run, transaction: Transaction, scored: ScoredDay) -> SegmentInputs:
    day, store, segments = scored.day, scored.store, run.site.all_segments.values()
    people = everyone = scored.outcomes[run.outcome_name].people
    for name, scores in scored.outcomes.items():
        ranked = with_percentile(scores.people.where(F.col("seen_on").isNotNull()), "probability")
        columns = [F.col(column).alias(f"{column}_{name}") for column in ("probability", "percentile")]
        if name == run.outcome_name:
            traits = F.filter("traits", lambda one: one.rlike("^(device|channel|logged_in)=")).alias("traits")
            people = ranked.select(
                "person_id", "linked_user", "cut", "owners", "listed_devices", "seen_on", traits, *columns
            )
        else:
            people = people.join(ranked.select("person_id", *columns), "person_id", "inner")

    recent = days_around([day], max(segment.days_back for segment in segments) - 1, 0)
    buyers = everyone.where(F.col("seen_on").isNull() & (F.col("days_since_order") < len(recent)))
    buyers = buyers.select(
        "person_id",
        "linked_user",
        "cut",
        "listed_devices",
        F.array_append("owners", F.col("person_id")).alias("owners"),
    )
    people = people.unionByName(buyers, allowMissingColumns=True)
    if attributes := sorted({name for segment in segments for name in segment.attributes}):
        customers = read_customers(run.spark, run.site, attributes, transaction.checkpoint)
        people = with_attributes(people, customers, run.spec.zone)
    return SegmentInputs(
        day,
        people,
        sessions={name: scores.sessions for name, scores in scored.outcomes.items()},
        purchases={name: store.of(one).purchases(recent) for name, one in run.outcomes.items()},
        events=store.events(days_around([day], run.spec.lookback_days - 1, 0)),
        listed=run.read(SEGMENTS, days_around([day], run.site.capped_days - 1, -1)),
    )


def _warn_of_unseen_events(run: Run, events: DataFrame) -> None:
    """Warn of event names in the settings that no row has, which are likely misspelt. A format's own need not occur."""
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
