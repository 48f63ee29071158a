"""`monitor`: measures live accuracy, drift and lift, and logs them to MLflow."""

from datetime import date

from intentcast.features.store import FeatureStore
from intentcast.monitoring.observe import observe, read_nights
from intentcast.registry.access import registry_of
from intentcast.registry.store import TrackedRun
from intentcast.reporting.monitor_metrics import metric_prefix, metrics
from intentcast.results import MonitorResult
from intentcast.run import Run


def monitor(run: Run, day: date | None = None) -> MonitorResult:
    """Return every outcome's findings as of a published night, which is the latest by default."""
    day = run.published(day)
    with run.stage(f"Looking back from {day}"), run.transaction() as transaction:
        store = FeatureStore(run, transaction, day)
        found = observe(run, transaction, store, read_nights(run, day), in_full=True)

    alarms = []
    for name, one in run.outcomes.items():
        models = found[name].models
        own = [
            f"The {target} model{one.suffix} needs retraining. {' '.join(model.alarms())}"
            for target, model in models.items()
            if model.alarms()
        ]
        versions = {f"{metric_prefix(target)}version": model.served.version for target, model in models.items()}
        registry_of(run).store.log(
            TrackedRun(
                f"monitor {name} {day}",
                tags={"monitor": name, "day": str(day), "alarms": " ".join(own) or "None."},
                settings=run.site.monitor.model_dump() | versions,
                metrics=metrics(found[name]),
            )
        )
        alarms += own
    if alarms:
        run.record.message = " ".join(alarms)
    return run.deliver(MonitorResult(run.site, found, alarms))
