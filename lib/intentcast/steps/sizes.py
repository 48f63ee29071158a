"""Counts and prints the segments' sizes, for the night and the preview."""

from collections.abc import Mapping
from datetime import date, timedelta

from pyspark.sql import DataFrame

from intentcast.console import say, show_table
from intentcast.reporting.monitor_tables import percent
from intentcast.schemas import SEGMENTS
from intentcast.segments.causes import why_empty
from intentcast.segments.sizes import Size, sizes
from intentcast.steps.context import Run
from intentcast.steps.scores import Champions, Scored


def measure(run: Run, day: date, scored: Scored, members: DataFrame) -> dict[str, Size]:
    """The size of every segment, empty ones too."""
    found = sizes(members, run.warehouse.read(run.spark, SEGMENTS, [day - timedelta(days=1)]))
    for name, people in scored.chosen.too_small.items():
        least = scored.chosen.segments[name].min_size
        run.warn(f"{name} is left empty: it would hold {people:,} people, and its min_size is {least:,}.")
    empty = [name for name in scored.chosen.segments if name not in found and name not in scored.chosen.too_small]
    for name, cause in why_empty(scored.chosen, empty).items():
        run.warn(f"{name} is empty. {cause}")
    return {name: found.get(name, Size(too_small=scored.chosen.too_small.get(name))) for name in scored.chosen.segments}


def show_sizes(run: Run, title: str, versions: Champions, found: Mapping[str, Size]) -> None:
    def row(name: str, size: Size) -> list[str]:
        expected = "unknown" if size.people else ""
        if size.expected is not None:
            expected = f"{size.expected:,.1f} ({percent(size.expected / size.people)})"
        return [name, f"{size.people:,}", f"{size.control:,}", expected, segments[name].advice]

    segments = run.site.all_segments
    models = [
        f"{one.named(target)} version {version.number} ({version.model})"
        for name, one in run.outcomes.items()
        for target, version in versions[name].items()
    ]
    say(f"\n{title}, from {' and '.join(models)}", "bold")
    show_table(
        ("Segment", "People", "In control", f"Expected buyers in {run.spec.horizon_days} days", "What to do"),
        [row(name, size) for name, size in found.items()],
    )
