"""Prints the result of `status` on one screen."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby

from intentcast.cli.console import say, show_table
from intentcast.errors import listing
from intentcast.monitoring.status import RECENT_DAYS, ExportStatus, ModelStatus
from intentcast.results import StatusResult


def render_status(result: StatusResult) -> None:
    say(f"The warehouse at {result.warehouse}", "bold")
    for problem in result.problems:
        say(f"  {problem}", "yellow")
    if result.running:
        say(f"  It is in use by {result.running}.")
    if not result.runs and not result.last_night:
        return
    for section in (_nights, _models, _exports, _runs):
        say()
        section(result)


def _nights(result: StatusResult) -> None:
    if night := result.last_night:
        behind = f"{_days(night.days_behind)} behind" if night.days_behind > 0 else "up to date"
        say(f"The last night is {night.day}: {behind}", "bold yellow" if night.days_behind > 0 else "bold")
        say(f"  People: {listing(f'{name} {people:,}' for name, people in night.segments.items())}")
    else:
        say("No night has been published", "bold")
    for what, days in (
        ("No logs were read for", result.days_without_logs),
        ("No night for", result.unpublished_nights),
    ):
        if days:
            say(f"  {what} {len(days)} of the last {RECENT_DAYS} days: {_spans(days)}", "yellow")


def _models(result: StatusResult) -> None:
    say("Champions" if result.models else "No champions to show", "bold")
    rows = [
        [one.outcome, one.target, str(one.version), one.model, str(one.trained_until or ""), _days(one.age_days)]
        for one in result.models
    ]
    if rows:
        show_table(["Outcome", "Target", "Version", "Model", "Trained until", "Age"], rows)
    for one in result.models:
        if figures := listing(_figures(one)):
            say(f"  The {one.target} scores for {one.outcome}: {figures}")
    for one in result.models:
        if one.alarms:
            say(f"  The {one.target} model for {one.outcome} needs retraining. {' '.join(one.alarms)}", "yellow")


def _figures(model: ModelStatus) -> list[str]:
    accuracy, revenue = model.live.accuracy, model.live.revenue
    figures = {
        "live AUC {:.3f}": accuracy and accuracy.auc,
        "predicted over actual {:.2f}": accuracy and accuracy.predicted_over_actual,
        "revenue's normalised Gini {:.3f}": revenue and revenue.gini,
        "revenue predicted over actual {:.2f}": revenue and revenue.predicted_over_actual,
        "drift {:.2f}": model.drift,
        "level {:.2f}": model.level,
    }
    return [text.format(value) for text, value in figures.items() if value is not None]


def _exports(result: StatusResult) -> None:
    def described(one: ExportStatus) -> str:
        return f"{one.segment} {'too small' if one.is_too_small else format(one.people, ',')}"

    say("Exports" if result.exports else "Nothing has been exported", "bold")
    by_night = sorted(result.exports, key=lambda one: (one.destination, one.day))
    for (destination, day), lists in groupby(by_night, lambda one: (one.destination, one.day)):
        say(f"  {destination}, {day}: {listing(map(described, lists))}")
    if result.pending_removals:
        say(f"  Removals of forgotten people that wait for the next export: {result.pending_removals:,}", "yellow")


def _runs(result: StatusResult) -> None:
    say("The last run of each command", "bold")
    rows = [
        [one.command, f"{one.started_at:%Y-%m-%d %H:%M}", one.state, (one.message or "").partition("\n")[0]]
        for one in result.runs
    ]
    show_table(["Command", "Started (UTC)", "State", "Message"], rows)


def _days(count: int | None) -> str:
    return "" if count is None else f"{count:,} day{'s' * (count != 1)}"


def _spans(days: Sequence[date]) -> str:
    runs = ([day for _, day in run] for _, run in groupby(enumerate(days), lambda at: at[1].toordinal() - at[0]))
    return listing((f"{run[0]} to {run[-1]}" if run[1:] else run[0] for run in runs), 4)
