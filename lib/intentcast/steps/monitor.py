"""`monitor`: accuracy, drift and lift, on the screen and in MLflow. It exits 2 if a model needs retraining."""

from datetime import date

from intentcast.console import say, show_table
from intentcast.errors import RetrainingNeeded, listing
from intentcast.features.store import FeatureStore
from intentcast.monitoring.findings import Findings
from intentcast.monitoring.observe import observe, read_nights
from intentcast.registry.store import TrackedRun
from intentcast.reporting import monitor_tables as summary
from intentcast.reporting.page import TextTable
from intentcast.steps.context import Run
from intentcast.storage.transaction import begin_transaction


def monitor(run: Run, day: date | None = None) -> dict[str, Findings]:
    day = run.published(day)
    with run.step(f"Looking back from {day}"), begin_transaction(run.warehouse) as transaction:
        found = observe(run, transaction, FeatureStore(run, transaction, day), read_nights(run, day), each_night=True)

    alarms = []
    for name, one in run.outcomes.items():
        findings = found[name]
        _show(one, findings)
        run.registry.store.log(
            TrackedRun(
                f"monitor {name} {day}",
                tags={"monitor": name, "day": str(day), "alarms": " ".join(findings.alarms()) or "None."},
                settings=run.site.monitor.model_dump() | {"version": findings.served.version},
                metrics=summary.metrics(findings),
            )
        )
        if findings.alarms():
            alarms.append(f"The visitor model{one.suffix} needs retraining. {' '.join(findings.alarms())}")
    if alarms:
        raise RetrainingNeeded(" ".join(alarms) + "\nCheck that the tags still work, and run `intentcast train`.")
    say("\nNothing calls for retraining.", "green")
    return found


def _show(run: Run, findings: Findings) -> None:
    def table(shown: TextTable) -> None:
        if shown.rows:
            show_table(shown.header, shown.rows)

    served, horizon = findings.served, run.spec.horizon_days
    say(f"\nScores{run.suffix} beside what happened in the next {horizon} days", "bold")
    if findings.live_accuracy:
        table(summary.accuracy_table(findings))
    else:
        say(f"No recent night has all of its {horizon} days in the logs yet.")
    tested = f" Its AUC in its test was {served.tested_auc:.3f}." if served.tested_auc else ""
    hint = " `intentcast train` says when a model can be trained." if findings.is_rule else ""
    say(f"Version {served.version} ({served.model}) serves.{tested}{hint}")

    limit = findings.settings.max_drift
    say(f"\nDrift from the training data, as a stability index. The limit for the scores is {limit:g}", "bold")
    indices = listing(f"{name} {index:.3f}" for name, index in findings.drift.items())
    say(indices or "There are too few nights or people to tell.")
    for note in findings.notes():
        say(note)

    say(f"\nLift{run.suffix}, over the {findings.settings.lift_days} days after each person first entered", "bold")
    if not findings.lifts:
        say(findings.why_no_lift())
        if findings.campaigns or findings.settings.since:
            say("A new salt or control_percent begins the count again.")
        else:
            say("Run `intentcast export`, or set since under [monitor] if the lists reach campaigns in another way.")
        return
    table(summary.conversion_table(findings))
    own = [name for name, one in run.site.enabled_segments.items() if one.outcome == run.outcome_name]
    if not findings.settings.since and (uncounted := [name for name in own if name not in findings.lifts]):
        say(f"Nobody is counted for {listing(uncounted)}. A segment is counted from its first export.")
    say()
    table(summary.revenue_table(findings))
    if unvalued := [name for name, lift in findings.lifts.items() if summary.lacks_values(lift)]:
        say(f"No revenue is given for {listing(unvalued)}, since some of the buyers' purchases have no value.")
