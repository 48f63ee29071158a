"""`preview`: the segments that the settings would give, with nothing published."""

from datetime import date

from intentcast.errors import UserError
from intentcast.features.popularity import refresh_popularity
from intentcast.ingest.feed_checks import delivered_days
from intentcast.ingest.usable_days import usable_days
from intentcast.registry.champions import lacks_a_model, serving_versions
from intentcast.results import PreviewResult
from intentcast.run import Run
from intentcast.scoring.day import score_day
from intentcast.segments.day import members_of, segment_day, segment_sizes
from intentcast.segments.sizes import overlaps


def preview(run: Run, day: date | None = None) -> PreviewResult:
    """Return each segment's size and overlaps on `day`, which is the last complete one by default."""
    logged = usable_days(run)
    day = day or logged[-1]
    if day not in run.manifest().days and day not in delivered_days(run.manifest(), run.site.nightly, day):
        raise UserError(f"The warehouse has no logs of {day}.\nGive a --day from {logged[0]} to {logged[-1]}.")
    for one in run.outcomes.values():
        if lacks_a_model(one):
            raise UserError(f"There is no model{one.suffix} yet.\nMake one with `intentcast train`.")

    versions = serving_versions(run, day)
    refresh_popularity(run)
    with run.stage(f"Scoring {day}"), run.transaction() as transaction:
        scored = score_day(run, transaction, day, versions)
        chosen = segment_day(run, transaction, scored)
        members = members_of(run, scored, chosen)
        sizes, shared = segment_sizes(run, day, chosen, members), overlaps(members)
    models = scored.versions_by_name()
    return run.deliver(PreviewResult(day, sizes, run.site.enabled_segments, models, shared))
