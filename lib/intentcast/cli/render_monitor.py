"""Prints what `monitor` found."""

from intentcast.cli.console import say, show_table
from intentcast.config.site import Site
from intentcast.errors import listing
from intentcast.monitoring.findings import Findings
from intentcast.monitoring.model_findings import ModelFindings
from intentcast.reporting.monitor_tables import accuracy_table, conversion_table, lacks_values, revenue_table
from intentcast.reporting.page import TextTable
from intentcast.results import MonitorResult
from intentcast.run import feature_spec
from intentcast.schemas import Target


def render_monitor(result: MonitorResult) -> None:
    site = result.site
    for name, findings in result.findings.items():
        suffix = "" if name == site.outcome.name else f" for {name}"
        for target, model in findings.models.items():
            _accuracy(model, feature_spec(site).horizon_of(target), suffix)
            _drift(model)
        for target in findings.skipped:
            say(f"\nThe {target} target was skipped, since it had no model. `intentcast train` makes one.")
        say(f"\nLift{suffix}, over the {findings.settings.lift_days} days after each person first entered", "bold")
        _lift(findings, site, name)
    if not result.alarms:
        say("\nNothing calls for retraining.", "green")


def _accuracy(model: ModelFindings, horizon: int, suffix: str) -> None:
    served, title = model.served, f"\n{model.served.target.capitalize()} scores{suffix}"
    if served.target is Target.SESSION:
        say(f"{title}, whose accuracy is judged only in training", "bold")
    else:
        say(f"{title} beside what happened in the next {horizon} days", "bold")
        if model.live_accuracy:
            _show(accuracy_table(model.live_accuracy))
        else:
            say(f"No recent night has all of its {horizon} days in the logs yet.")
    if (revenue := model.live_revenue) and revenue.has_a_gini:
        say(
            f"Expected revenue has a normalised Gini of {revenue.metrics.gini:.3f}, "
            f"and was {revenue.metrics.predicted_over_actual:.2f} times the actual."
        )
    tested = f" Its AUC in its test was {served.tested_auc:.3f}." if served.tested_auc else ""
    hint = " `intentcast train` says when a model can be trained." if model.is_rule else ""
    say(f"Version {served.version} ({served.model}) serves.{tested}{hint}")


def _drift(model: ModelFindings) -> None:
    indices = listing(f"{name} {index:.3f}" for name, index in model.drift.items())
    limit = f"Drift, as a population stability index whose limit for the scores is {model.settings.max_drift:g}"
    say(f"{limit}: {indices}" if indices else "There are too few nights or people to tell drift.")
    for note in model.notes():
        say(note)


def _lift(findings: Findings, site: Site, outcome: str) -> None:
    if not findings.lifts:
        say(findings.why_no_lift())
        if findings.campaigns or findings.settings.since:
            say("A new salt or control_percent begins the count again.")
        else:
            say("Run `intentcast export`, or set since under [monitor] if the lists reach campaigns in another way.")
        return
    _show(conversion_table(findings))
    own = [name for name, one in site.enabled_segments.items() if one.outcome == outcome]
    if not findings.settings.since and (uncounted := [name for name in own if name not in findings.lifts]):
        say(f"Nobody is counted for {listing(uncounted)}. A segment is counted from its first export.")
    say()
    _show(revenue_table(findings))
    if unvalued := [name for name, lift in findings.lifts.items() if lacks_values(lift)]:
        say(f"No revenue is given for {listing(unvalued)}, since some of the buyers' purchases have no value.")


def _show(table: TextTable) -> None:
    if table.rows:
        show_table(table.header, table.rows)
