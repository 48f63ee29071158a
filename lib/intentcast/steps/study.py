"""`study`: runs one study, writes its page into the warehouse, and logs it to MLflow."""

from collections.abc import Sequence
from datetime import date

from intentcast.config.tracking import check_has_registry
from intentcast.evaluation.summary import with_bounds
from intentcast.ingest.usable_days import usable_days
from intentcast.locations import write_file
from intentcast.registry.access import registry_of
from intentcast.registry.store import TrackedRun
from intentcast.research.run_study import run_study, study_recipe
from intentcast.results import StudyResult
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.steps.features import build_examples
from intentcast.steps.sessionize import catch_up


def study(
    run: Run,
    name: str,
    target: Target = Target.SESSION,
    models: Sequence[str] = (),
    cut: str | None = None,
    until: date | None = None,
    repeats: int = 5,
    trials: int = 12,
) -> StudyResult:
    """Run the named study on the logs up to `until`, and return its page and its estimates."""
    check_has_registry(run.site)
    recipe = study_recipe(run, name, target, models, cut)
    catch_up(run)
    logged, cut = usable_days(run, until), recipe.cut
    if name != "explore" and cut != "whole_session":
        build_examples(run, [target])
    result = run_study(run, name, target, recipe, logged, models, repeats, trials)

    html, path = result.page.html(), run.warehouse.root / "studies" / f"{run.named(name)}.html"
    write_file(path, html.encode())
    registry_of(run).store.log(
        TrackedRun(
            f"study {name}{run.suffix}",
            tags={"study": str(name), "finding": result.page.finding},
            settings={"target": target, "cut": cut, "models": list(models), "last_day": logged[-1]},
            metrics=with_bounds({key.replace(" ", "_"): one for key, one in result.estimates.items()}),
            files={path.name: html, "settings.json": run.record.settings},
        )
    )
    return run.deliver(StudyResult(result.page, dict(result.estimates), path))
