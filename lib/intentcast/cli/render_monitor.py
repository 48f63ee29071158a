"""Prints what `monitor` found."""

from intentcast.cli.console import say, show_table
from intentcast.config.site import Site
from intentcast.errors import listing
from intentcast.monitoring.findings import Findings
from intentcast.reporting.monitor_tables import accuracy_table, conversion_table, lacks_values, revenue_table
from intentcast.reporting.page import TextTable
from intentcast.results import MonitorResult


def render_monitor(result: MonitorResult) -> None:
    site = result.site
    for name, findings in result.findings.items():
        suffix = "" if name == site.outcome.name else f" for {name}"
        _accuracy(findings, site.features.horizon_days, suffix)
        _drift(findings)
        say(f"\nLift{suffix}, over the {findings.settings.lift_days} days after each person first entered", "bold")
        _lift(findings, site, name)
    if not result.alarms:
        say("\nNothing calls for retraining.", "green")


def _accuracy(findings: Findings, horizon: int, suffix: str) -> None:
    served = findings.served
    say(f"\nScores{suffix} beside what happened in the next {horizon} days", "bold")
    if findings.live_accuracy:
        _show(accuracy_table(findings))
    else:
        say(f"No recent night has all of its {horizon} days in the logs yet.")
    tested = f" Its AUC in its test was {served.tested_auc:.3f}." if served.tested_auc else ""
    hint = " `intentcast train` says when a model can be trained." if findings.is_rule else ""
    say(f"Version {served.version} ({served.model}) serves.{tested}{hint}")


def _drift(findings: Findings) -> None:
    limit = findings.settings.max_drift
    say(f"\nDrift from the training data, as a population stability index. The scores' limit is {limit:g}", "bold")
    indices = listing(f"{name} {index:.3f}" for name, index in findings.drift.items())
    say(indices or "There are too few nights or people to tell.")
    for note in findings.notes():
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
