"""`monitor`: accuracy, drift and lift, on the screen and in MLflow. It exits 2 if a model needs retraining."""

from datetime import date

from intentcast.console import say, show_table
from intentcast.errors import RetrainingNeeded, listing
from intentcast.monitoring import summary
from intentcast.monitoring.findings import Findings
from intentcast.reports.page import Table
from intentcast.steps.context import Run
from intentcast.steps.history import History
from intentcast.steps.observe import observe, read_nights
from intentcast.tracking.store import Logged
from intentcast.warehouse.change import changing


def monitor(run: Run, day: date | None = None) -> dict[str, Findings]:
    day = run.published(day)
    with run.step(f"Looking back from {day}"), changing(run.warehouse) as change:
        found = observe(run, change, History(run, change, day), read_nights(run, day), each_night=True)

    alarms = []
    for name, one in run.outcomes.items():
        findings = found[name]
        _show(one, findings)
        run.registry.store.log(
            Logged(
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
    def table(shown: Table) -> None:
        if shown.rows:
            show_table(shown.header, shown.rows)

    served, horizon = findings.served, run.question.horizon_days
    say(f"\nScores{run.suffix} beside what happened in the next {horizon} days", "bold")
    if findings.hindsight:
        table(summary.accuracy_table(findings))
    else:
        say(f"No recent night has all of its {horizon} days in the logs yet.")
    tested = f" Its AUC in its test was {served.tested_auc:.3f}." if served.tested_auc else ""
    hint = " `intentcast train` says when a model can be trained." if findings.is_rule else ""
    say(f"Version {served.version} ({served.model}) serves.{tested}{hint}")

    say(f"\nDrift since its first nights, as a stability index. The limit is {findings.settings.max_drift:g}", "bold")
    largest = sorted(findings.drift.items(), key=lambda item: -item[1])
    say(listing(f"{name} {index:.3f}" for name, index in largest) or "It has served too few nights or people to tell.")

    say(f"\nLift{run.suffix}, over the {findings.settings.lift_days} days after each person first entered", "bold")
    if findings.lifts:
        table(summary.conversion_table(findings))
        say()
        table(summary.revenue_table(findings))
    else:
        say("Nobody has had a day to buy in since counting began. A new salt or control_percent begins it again.")
