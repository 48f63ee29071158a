"""Opens a warehouse for a command."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from typing import TYPE_CHECKING

from intentcast.cluster import LazySpark, settings_restored
from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.locations import is_remote
from intentcast.migration import migrate
from intentcast.progress import Progress
from intentcast.run import Run
from intentcast.sensitive import without_passwords
from intentcast.sources.formats import event_mapping
from intentcast.storage.catalog import register_tables
from intentcast.storage.failures import failures_explained
from intentcast.storage.read_only import changes_explained, temporary_log
from intentcast.storage.runs import RunRecord, run_log
from intentcast.storage.warehouse import FORMAT_VERSION, Warehouse
from intentcast.storage.writing import writing

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_EVENTS_IN_A_SHORT_NIGHT = 2_000_000


@contextmanager
def running(
    site: Site,
    command: str,
    progress: Progress | None = None,
    spark: SparkSession | None = None,
    rebuilding: bool = False,
) -> Iterator[Run]:
    """Take the warehouse's lease, yield the `Run` that steps take, and record it in the `runs` table however it ends.

    A warehouse of an earlier format is migrated first, unless the command is `rebuilding` it, which repairs damage too.
    """
    event_mapping(site)
    warehouse, progress = Warehouse(site.warehouse.path), progress or Progress()
    settings = without_passwords(site.model_dump_json(exclude={"spark": {"properties"}, "fitting": True}))
    record = RunRecord(command=command, settings=settings)
    inputs = _remote_inputs(site)
    with (
        writing(warehouse, record, inputs, progress.abort),
        run_log(warehouse, record) as log_file,
        progress.library_output(log_file),
        settings_restored(site.spark, spark),
    ):
        run = Run(site, warehouse, record, progress, LazySpark(site.spark, bool(site.warehouse.catalog), spark))
        try:
            with failures_explained(warehouse.root, *inputs):
                if warehouse.identity.format_version < FORMAT_VERSION and not rebuilding:
                    migrate(run)
                yield run
        except UserError:
            # A backfill that stops on its third night has published two.
            if record.seconds:
                with suppress(UserError):
                    _register(run)
            raise
        _register(run)


@contextmanager
def reading(site: Site, command: str, progress: Progress, spark: SparkSession | None) -> Iterator[Run]:
    """Yield a `Run` that only reads. It takes no lease, and leaves neither a row in `runs` nor a log."""
    event_mapping(site)
    warehouse = Warehouse.existing(site.warehouse.path)
    warehouse.check_format()
    with (
        temporary_log() as log_file,
        progress.library_output(log_file),
        settings_restored(site.spark, spark),
        changes_explained(warehouse),
        failures_explained(warehouse.root, *_remote_inputs(site)),
    ):
        lazy_spark = LazySpark(site.spark, bool(site.warehouse.catalog), spark)
        yield Run(site, warehouse, RunRecord(command=command), progress, lazy_spark)


def warm_up_for_night(run: Run, day: date | None, first: date | None) -> None:
    """Start Spark in the background for a process that runs only this night, or these nights from `first`."""
    day, counts = day or run.today - timedelta(days=1), run.manifest().dated()
    events = sum(one.events for other, one in counts.items() if 0 <= (day - other).days < run.spec.lookback_days)
    is_caught_up = bool(counts) and (day - max(counts)).days <= 2
    run.lazy_spark.start_early(short_lived=first is None and is_caught_up and events < _EVENTS_IN_A_SHORT_NIGHT)


def _remote_inputs(site: Site) -> list[str]:
    sources = (site.logs, site.orders, site.customers)
    return [source.path for source in sources if source and source.path and is_remote(source.path)]


def _register(run: Run) -> None:
    if (database := run.site.warehouse.catalog) and run.warehouse.lease:
        run.warehouse.lease.check()
        register_tables(run.spark, run.warehouse, database, run.record.started_at.date())
