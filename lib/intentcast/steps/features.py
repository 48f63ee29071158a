"""`features`: from events to the training examples of each target."""

from collections.abc import Iterable

from intentcast.features.attribute_store import ingest_attributes
from intentcast.features.popularity import refresh_popularity
from intentcast.features.tables import refresh_examples
from intentcast.ingest.usable_days import usable_days
from intentcast.results import FeaturesResult
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.steps.sessionize import catch_up
from intentcast.storage.tables import EXAMPLES


def features(run: Run) -> FeaturesResult:
    """Build the days of the run's outcome's examples that are missing or stale."""
    catch_up(run)
    return build_examples(run, run.targets)


def build_examples(run: Run, targets: Iterable[Target]) -> FeaturesResult:
    """Do the work of `features` for a caller that has already called `catch_up`."""
    logged = usable_days(run)
    ingest_attributes(run, run.manifest().dated(logged[-1]))
    refresh_popularity(run)
    with run.transaction() as transaction:
        built = {
            run.own(EXAMPLES[target]): days
            for target, days in refresh_examples(run, transaction, targets, logged).items()
        }
    rows = {table.name: run.warehouse.count_rows(table) for table in built}
    return run.deliver(FeaturesResult({table.name: days for table, days in built.items()}, rows))
