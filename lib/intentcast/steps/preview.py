"""`preview`: the segments that the settings would give, with nothing published."""

from collections.abc import Mapping
from datetime import date, timedelta

from pyspark.sql import DataFrame

from intentcast.audiences.sizes import Size, overlaps, sizes
from intentcast.audiences.wording import described
from intentcast.console import say, show_table
from intentcast.errors import UserError
from intentcast.monitoring.summary import percent
from intentcast.schemas import SEGMENTS, Target
from intentcast.steps.context import Run
from intentcast.steps.days import usable_days
from intentcast.steps.scores import Champions, Scored, champions, score_day
from intentcast.warehouse.change import changing


def preview(run: Run, day: date | None = None) -> tuple[dict[str, Size], dict[tuple[str, str], int]]:
    """Each segment's size, and how many people each pair shares."""
    logged = usable_days(run)
    day = day or logged[-1]
    if day not in run.manifest().days:
        raise UserError(f"The warehouse has no logs of {day}.\nGive a --day from {logged[0]} to {logged[-1]}.")
    for one in run.outcomes.values():
        if any(one.registry.champion(target) is None for target in Target):
            raise UserError(f"There is no model{one.suffix} yet.\nMake one with `intentcast train`.")

    versions = champions(run, day)
    with run.step(f"Scoring {day}") as progress, changing(run.warehouse) as change:
        scored = score_day(run, change, day, versions, progress)
        found, shared = measure(run, day, scored, scored.members), overlaps(scored.members)

    show_sizes(run, f"Segments as they would be for {day}", versions, found)
    say()
    for name, segment in scored.chosen.segments.items():
        others = [
            f"{count:,} ({percent(count / found[name].people)}) in {other}"
            for other in found
            if (count := shared.get((name, other)))
        ]
        less = f", less {' and '.join(segment.exclude)}" if segment.exclude else ""
        say(f"{name}: {described(segment)}{less}.\n  Overlap: {', '.join(others) or 'none'}")
    say("\nNothing was published. `intentcast nightly` does that.")
    return found, shared


def measure(run: Run, day: date, scored: Scored, members: DataFrame) -> dict[str, Size]:
    """The size of every segment, empty ones too."""
    found = sizes(members, run.warehouse.read(run.spark, SEGMENTS, [day - timedelta(days=1)]))
    for name, people in scored.chosen.too_small.items():
        least = scored.chosen.segments[name].min_size
        run.warn(f"{name} is left empty: it would hold {people:,} people, and its min_size is {least:,}.")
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
        ("Segment", "People", "In control", f"Expected buyers in {run.question.horizon_days} days", "What to do"),
        [row(name, size) for name, size in found.items()],
    )
