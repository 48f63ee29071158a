"""Prints each kind of result."""

import shlex
from functools import singledispatch

from intentcast import results
from intentcast.cli.console import say, show_table
from intentcast.cli.render_explain import render_explain
from intentcast.cli.render_init import render_init
from intentcast.cli.render_monitor import render_monitor
from intentcast.cli.render_status import render_status
from intentcast.errors import listing
from intentcast.evaluation import summary
from intentcast.evaluation.slices import main_slices
from intentcast.reporting.monitor_tables import percent
from intentcast.segments.sizes import Size
from intentcast.segments.wording import described

_LATEST_SHOWN = 10


@singledispatch
def render(result: object) -> None:
    """Print a result. One that has no function here has already been told in log messages."""


render.register(results.ExplainResult, render_explain)
render.register(results.InitResult, render_init)
render.register(results.MonitorResult, render_monitor)
render.register(results.StatusResult, render_status)


@render.register
def _features(result: results.FeaturesResult) -> None:
    for table, days in result.built.items():
        if days:
            say(f"  {table} has {result.examples[table]:,} rows. Days built: {len(days):,}.")
    if not any(result.built.values()):
        say("The examples are up to date.")


@render.register
def _trained(result: results.TrainedModel) -> None:
    if not result.slices:
        say(result.verdict, "bold")
        return
    main = {name: result.slices[name] for name in main_slices(result.version.target) if name in result.slices}
    show_table(*summary.table(main, brief=True, positives=result.version.target.positives))
    say(f"  {result.verdict}", "green" if result.is_champion else "yellow")


@render.register
def _night(result: results.NightResult) -> None:
    _sizes(f"Segments for {result.day}", result)
    say(f"The morning report: {result.report}")


@render.register
def _preview(result: results.PreviewResult) -> None:
    _sizes(f"Segments as they would be for {result.day}", result)
    say()
    for name, segment in result.definitions.items():
        others = [
            f"{count:,} ({percent(count / result.sizes[name].people)}) in {other}"
            for other in result.sizes
            if (count := result.overlaps.get((name, other)))
        ]
        less = f", less {' and '.join(segment.exclude)}" if segment.exclude else ""
        say(f"{name}: {described(segment)}{less}.\n  Overlap: {', '.join(others) or 'none'}")
    say("\nNothing was published. `intentcast nightly` does that.")


def _sizes(title: str, result: results.SegmentsResult) -> None:
    def row(name: str, size: Size) -> list[str]:
        expected = "unknown" if size.people else ""
        if size.expected is not None:
            expected = f"{size.expected:,.1f} ({percent(size.expected / size.scored)}) in {size.horizon_days} days"
        revenue = "" if size.expected_revenue is None else f"{size.expected_revenue:,.0f}"
        return [name, f"{size.people:,}", f"{size.control:,}", expected, revenue, result.definitions[name].advice]

    models = listing(f"{name} version {version.number} ({version.model})" for name, version in result.models.items())
    say(f"\n{title}, from {models or 'no model'}", "bold")
    show_table(
        ("Segment", "People", "In control", "Expected buyers", "Their revenue", "What to do"),
        [row(name, size) for name, size in result.sizes.items()],
    )
    partly = {name: size.unscored for name, size in result.sizes.items() if size.unscored and size.expected is not None}
    if partly:
        counts = listing(f"{count:,} in {name}" for name, count in partly.items())
        say(f"The forecasts leave out the members who have no score: {counts}.")


@render.register
def _run(result: results.RunResult) -> None:
    say("\nWhere to look next", "bold")
    say(f"  The segments, as Parquet: {result.segments_folder}")
    if result.local_mlflow_uri:
        say(f"  The models: mlflow ui --backend-store-uri {shlex.quote(result.local_mlflow_uri)}")
    say("  A model's metrics and its card: intentcast review")
    say("  Files for ad platforms and your CRM: intentcast export")
    say("  Each day from now on: intentcast nightly")


@render.register
def _demo(result: results.DemoResult) -> None:
    say(f"  All of these figures are synthetic. Other commands work on this shop with -c {result.config}")


@render.register
def _export(result: results.ExportResult) -> None:
    rows = [
        (
            f"{one.destination}/{one.segment}.csv",
            f"none: {one.people:,} of the {one.needed:,} needed" if one.needed else f"{one.people:,}",
            f"{one.removed:,}",
            listing(f"{count:,} {why}" for why, count in one.left_out.items()),
        )
        for one in result.files
    ]
    show_table(("File", "People", "To remove", "Left out"), rows)
    if result.files:
        say(f"The files are in {result.folder}.")
        say("Replace each list with its .csv. Where a list cannot be replaced, as in GA4, apply its .remove.csv too.")


@render.register
def _forget(result: results.ForgetResult) -> None:
    if result.rows:
        verb = "This would erase" if result.dry_run else "Erased"
        shared = f" On {result.shared_devices:,} more, other people's logins stay." if result.shared_devices else ""
        say(f"{verb} {result.devices:,} devices, with their logins and sessions.{shared}")
        show_table(("Table", "Rows"), [(name, f"{count:,}") for name, count in result.rows.items()])
    else:
        say("The warehouse holds no rows of theirs.")
    if result.still_uploaded:
        say("\nThey are in these lists until you export and upload again. The next removal files name them:", "bold")
        for one in result.still_uploaded:
            say(f"{one.destination}/{one.segment}: {one.removal}")
    if not result.dry_run:
        say("\nTheir rows will be rejected if they are read again. Your raw logs and customer table still hold them.")


@render.register
def _review(result: results.ModelReview) -> None:
    rows = [
        (
            str(one.number),
            one.model,
            one.tags.get("last_day", ""),
            "not registered by Intentcast" if one.is_foreign else one.gate,
            "champion" if result.champion and one.number == result.champion.number else "",
        )
        for one in result.versions[-_LATEST_SHOWN:]
    ]
    say(result.name, "bold")
    show_table(("Version", "Model", "Logs up to", "Gate", ""), rows)
    if result.comparison:
        say(f"\nVersion {result.version.number}. {result.verdict}")
        show_table(result.comparison.header, result.comparison.rows)
        if result.provenance:
            say(result.provenance)
        say(f"Its model card: {result.card}")
    say()
    for one in result.decisions[-_LATEST_SHOWN:]:
        did = "promoted" if one.action == "promoted" else "went back to"
        say(f"{one.at:%Y-%m-%d %H:%M} UTC  {one.by} {did} version {one.after}: {one.why}")
    say()


@render.register
def _promotion(result: results.Promotion) -> None:
    version = result.champion
    if result.is_rollback:
        say(f"Version {version.number} ({version.model}) is the {version.target} champion again.")
    elif result.previous and result.previous.number == version.number:
        say(f"Version {version.number} is the {version.target} champion already.")
    else:
        say(f"Version {version.number} is the {version.target} champion from the next night on.")


@render.register
def _study(result: results.StudyResult) -> None:
    say(f"{result.page.finding}\nThe page: {result.path}")
