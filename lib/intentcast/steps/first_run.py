"""`run`: every step, from the logs to the segments of their last day."""

import shlex
from datetime import date, timedelta

from intentcast.console import say
from intentcast.ingest.feed_checks import check_day, real_days
from intentcast.ingest.usable_days import usable_days
from intentcast.models.kinds import resolved
from intentcast.registry.store import is_local
from intentcast.schemas import SEGMENTS, Target
from intentcast.steps.context import Run
from intentcast.steps.nightly import check_feed
from intentcast.steps.publish import check_is_kept, exported_to, publish
from intentcast.steps.sessionize import sessionize
from intentcast.steps.train import train_outcomes
from intentcast.storage.warehouse import day_folder


def first_run(run: Run, until: date | None = None, accept: bool = False, force: bool = False) -> None:
    # What can be wrong with the settings should show before the long steps, and before anything is written.
    resolved(run.site.training, Target.VISITOR)
    if not is_local(run.site.tracking):
        run.registry.champion(Target.VISITOR)
    sessionize(run, until=until)
    day = _day_to_publish(run, until, accept)
    check_is_kept(run, day)
    for name in run.site.outcomes:
        usable_days(run.of(name), until)
    train_outcomes(run, until=until, fall_back=True)
    if exported_to(run, day) and not force:
        run.warn(f"The segments of {day} were exported, and stay. The next night uses the new models, or add --force.")
    else:
        publish(run, day)

    root = run.warehouse.root
    say("\nWhere to look next", "bold")
    say(f"  The segments, as Parquet: {root / day_folder(SEGMENTS, day)}")
    if is_local(run.site.tracking):
        say(f"  The models: mlflow ui --backend-store-uri {shlex.quote(run.registry.store.uri)}")
    say("  A model's figures and its card: intentcast review")
    say("  Files for ad platforms and your CRM: intentcast export")
    say("  Each day from now on: intentcast nightly")


def _day_to_publish(run: Run, until: date | None, accept: bool) -> date:
    """The last sound day, since an export often ends in the middle of one. A day asked for is not skipped."""
    sound, manifest = usable_days(run, until)[-1], run.manifest()
    newest = max(real_days(manifest.dated(min(until or date.max, run.today - timedelta(days=1)))))
    # A day whose purchases are still in doubt gives no labels, but can be published.
    if newest != sound and (accept or newest == until or not check_day(manifest, newest, run.site.nightly, 1).stops):
        check_feed(run, manifest, newest, accept, run.warehouse.read)
        return newest
    if newest != sound:
        stops = " ".join(check_day(manifest, newest, run.site.nightly, 1).stops)
        run.warn(f"Publishing {sound}, because {newest} looks incomplete. {stops} Add --accept to publish it.")
    for text in check_day(manifest, sound, run.site.nightly, run.spec.lookback_days).warnings:
        run.warn(text)
    return sound
