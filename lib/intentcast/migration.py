"""Migrates a warehouse from format 1 to format 2, which adds `purchases` and `refunds` and normalises ids."""

from dataclasses import replace

from pyspark.sql import functions as F

from intentcast.derived import refresh_derived
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sources.cleaning import order_id_of, user_id_of
from intentcast.storage.declaration import Table
from intentcast.storage.integrity import damage_error
from intentcast.storage.manifest import Manifest
from intentcast.storage.tables import EVENTS, LOGINS, WAITING
from intentcast.storage.transaction import Transaction
from intentcast.storage.warehouse import FORMAT_VERSION, IDENTITY, day_folder

_NORMALISERS = {"user_id": user_id_of, "order_id": order_id_of}


def migrate(run: Run) -> None:
    """Derive the new tables from the stored events, in one transaction. The raw logs are not needed."""
    manifest = run.manifest()
    with (
        run.stage(f"Upgrading the warehouse to format {FORMAT_VERSION}"),
        run.transaction() as transaction,
    ):
        if manifest.days:
            as_built = _as_built(run, manifest)
            for table in (EVENTS, WAITING):
                _normalise_ids(run, transaction, table)
            written = {day: counts.accepted for day, counts in manifest.days.items()}
            refresh_derived(as_built, transaction, manifest)
            # Format 1 does not list a day's files, so only the row counts can reveal a deleted file.
            if damaged := [day for day in written if manifest.days[day].accepted != written[day]]:
                raise damage_error(run.warehouse.root / day_folder(EVENTS, min(damaged)), "has lost or gained rows")
        stage_current_format(run, transaction)


def stage_current_format(run: Run, transaction: Transaction) -> None:
    """Finish the upgrade inside a transaction that rebuilds every derived day. Do nothing to a current warehouse."""
    if (identity := run.warehouse.identity).format_version < FORMAT_VERSION:
        if UNDATED in run.warehouse.days_with_rows(LOGINS):
            _normalise_retained_logins(run, transaction)
        transaction.put(IDENTITY, identity.model_copy(update={"format_version": FORMAT_VERSION}))


def _as_built(run: Run, manifest: Manifest) -> Run:
    """Return the run with the time zone and session gap that built the tables, in case the settings have changed."""
    site, built = run.site, manifest.built_with
    logs = site.logs.model_copy(update={"timezone": built["logs.timezone"]})
    sessions = site.sessions.model_copy(update={"gap_minutes": built["sessions.gap_minutes"]})
    return replace(run, site=site.model_copy(update={"logs": logs, "sessions": sessions}))


def _normalise_ids(run: Run, transaction: Transaction, table: Table) -> None:
    """Rewrite the days that hold an id such as `4711.0`, which would not join the `4711` of later days."""
    rows = run.read(table)
    normalised = {name: spelling(F.col(name)) for name, spelling in _NORMALISERS.items()}
    differs = ~F.struct(*normalised).eqNullSafe(F.struct(*(column.alias(name) for name, column in normalised.items())))
    found = rows.where(differs).select("day").distinct().collect()
    if days := {row.day for row in found}:
        transaction.write(table, days, run.read(table, days).withColumns(normalised))


def _normalise_retained_logins(run: Run, transaction: Transaction) -> None:
    """Normalise the user ids of logins that cannot be derived again, because `keep_days` dropped their events."""
    logins = run.read(LOGINS, [UNDATED]).withColumn("user_id", user_id_of(F.col("user_id")))
    firsts = logins.dropna().groupBy("visitor_id", "user_id", "day").agg(F.min("time").alias("time"))
    transaction.write(LOGINS, [UNDATED], firsts)
