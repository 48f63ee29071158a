"""`run`: every step, from the logs to the segments of their last day."""

from datetime import date

from intentcast.activation.exports import exported_to
from intentcast.config.tracking import check_has_registry, is_local
from intentcast.ingest.publishable import check_is_kept, day_to_publish
from intentcast.ingest.usable_days import usable_days
from intentcast.models.kinds import resolved
from intentcast.registry.access import registry_of
from intentcast.results import RunResult
from intentcast.run import Run
from intentcast.steps.nightly import publish
from intentcast.steps.sessionize import sessionize
from intentcast.steps.train import train_outcomes
from intentcast.storage.tables import SEGMENTS
from intentcast.storage.warehouse import day_folder


def first_run(run: Run, until: date | None = None, accept: bool = False, force: bool = False) -> RunResult:
    """Ingest the logs up to `until`, train every model, and publish the last complete day."""
    # Mistakes in the settings should show before the long stages, and before anything is written.
    check_has_registry(run.site)
    resolved(run.site.training, run.targets[0])
    if not is_local(run.site.tracking):
        registry_of(run).champion(run.targets[0])
    sessionize(run, until=until)
    day = day_to_publish(run, until, accept)
    check_is_kept(run, day)
    for name in run.site.outcomes:
        usable_days(run.of(name), until)
    models, night = train_outcomes(run, until=until, fall_back=True), None
    if exported_to(run, day) and not force:
        run.warn(f"The segments of {day} were exported, and stay. The next night uses the new models, or add --force.")
    else:
        night = publish(run, day)
    uri = registry_of(run).store.uri if is_local(run.site.tracking) else None
    return run.deliver(RunResult(day, models, night, run.warehouse.root / day_folder(SEGMENTS, day), uri))
