"""`preview`: the segments that the settings would give, with nothing published."""

from datetime import date

from intentcast.console import say
from intentcast.errors import UserError
from intentcast.ingest.usable_days import usable_days
from intentcast.reporting.monitor_tables import percent
from intentcast.schemas import Target
from intentcast.segments.sizes import Size, overlaps
from intentcast.segments.wording import described
from intentcast.steps.context import Run
from intentcast.steps.scores import champions, score_day
from intentcast.steps.sizes import measure, show_sizes
from intentcast.storage.transaction import begin_transaction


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
    with run.step(f"Scoring {day}") as progress, begin_transaction(run.warehouse) as transaction:
        scored = score_day(run, transaction, day, versions, progress)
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
