"""Decides who is in which segment on a scored day. The night and the preview share this."""

from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.run import Run
from intentcast.scoring.day import ScoredDay
from intentcast.segments.arms import arm
from intentcast.segments.causes import never_seen, unmatched, why_empty
from intentcast.segments.conditions import with_conditions
from intentcast.segments.id_tables import evaluated_segments
from intentcast.segments.inputs import read_inputs
from intentcast.segments.members import Membership, choose
from intentcast.segments.sizes import Size, sizes
from intentcast.sessions.sessionize import days_around
from intentcast.sources.formats import format_of
from intentcast.storage.tables import SEGMENTS
from intentcast.storage.transaction import Transaction


def segment_day(run: Run, transaction: Transaction, scored: ScoredDay) -> Membership:
    """Return every visitor, every buyer and everyone whom a segment names, with the segments that they are in."""
    segments = evaluated_segments(run.site)
    known = read_inputs(run, transaction, scored, segments)
    chosen = choose(transaction.checkpoint(with_conditions(known, segments, run.site.segments)), segments)
    _warn_of_unseen_events(run, scored.store.events(days_around([scored.day], run.spec.lookback_days - 1, 0)))
    return chosen


def members_of(run: Run, scored: ScoredDay, chosen: Membership) -> DataFrame:
    """Return a row for each person in a segment, with their `arm` and the `model` that gave their `probability`."""
    names = {}
    for name, segment in chosen.segments.items():
        version = segment.forecast and scored.outcomes[segment.outcome].versions.get(segment.forecast)
        names[name] = version.model if version else None
    models = F.create_map(*(F.lit(text).cast("string") for pair in names.items() for text in pair))
    return chosen.members("arm_id", "listed_devices", "traits").withColumns(
        {
            "arm": arm(F.col("arm_id"), run.site.segments),
            "model": models[F.col("segment")],
            "traits": F.filter("traits", lambda one: one.rlike("^(device|channel|logged_in)=")),
        }
    )


def segment_sizes(run: Run, day: date, chosen: Membership, members: DataFrame) -> dict[str, Size]:
    """Return the size of every segment. Warn of each empty one with its cause, and of conditions without effect."""
    found = sizes(members, run.read(SEGMENTS, [day - timedelta(days=1)]))
    for name, people in chosen.too_small.items():
        least = chosen.segments[name].min_size
        run.warn(f"{name} is left empty: it would hold {people:,} people, and its min_size is {least:,}.")
    empty = [name for name in chosen.segments if name not in found and name not in chosen.too_small]
    for name, cause in why_empty(chosen, empty).items():
        run.warn(f"{name} is empty. {cause}")
    for text in unmatched(chosen):
        run.warn(text)
    for name, segment in chosen.segments.items():
        size = found.setdefault(name, Size(too_small=chosen.too_small.get(name)))
        size.horizon_days = run.spec.horizon_of(segment.forecast) if segment.forecast else None
    return {name: found[name] for name in chosen.segments}


def _warn_of_unseen_events(run: Run, events: DataFrame) -> None:
    """Warn of event names in the settings that no row has, which are likely misspelt. A format's own need not occur."""
    site, usual = run.site, format_of(run.site).mapping
    lists = {f"{key} under [events]": names or () for key, names in site.events}
    lists["events under [outcome]"] = site.outcome.events
    lists |= {f"events under [outcomes.{name}]": one.events for name, one in site.outcomes.items()}
    own = {*usual.views, *usual.carts, *usual.outcome_events, *usual.pings, *usual.refunds}
    places = {name: place for place, names in lists.items() for name in names if name not in own}
    for name, segment in site.enabled_segments.items():
        places |= dict.fromkeys(segment.events, f"events under [segments.{name}]")
        for key, (entry, _) in segment.activities.items():
            if (entry.within_days or 0) <= site.features.lookback_days:
                places |= dict.fromkeys(entry.events, f"{key} under [segments.{name}]")
    for name in never_seen(events, places):
        run.warn(f'No event of the last {site.features.lookback_days} days is called "{name}". Check {places[name]}.')
