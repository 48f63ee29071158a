"""Finds the files, and the slices of tables, that hold a site's logs and orders now."""

from datetime import date, timedelta

from intentcast.errors import UserError
from intentcast.run import Run
from intentcast.sources.catalog import Days, log_slices, whole_table
from intentcast.sources.files import LogFile, source_files
from intentcast.sources.formats import format_of
from intentcast.storage.manifest import OF_LOGS, OF_ORDERS, Manifest

_DAY = timedelta(days=1)


def present_files(run: Run, days: Days | None = None) -> dict[str, LogFile]:
    """Return the logs and orders that are there now, by identity. Of a table of logs, only `days` are looked at."""
    site, log_format, present = run.site, format_of(run.site), present_slices(run, days)
    orders = source_files(site.orders, "orders", site.warehouse.path) if site.orders and site.orders.path else []
    present |= {OF_ORDERS + file.name: file for file in orders}
    if site.logs.path:
        customers = source_files(site.customers, "customers") if site.customers and site.customers.path else []
        not_logs = {file.uri for file in orders + customers}
        logs = [file for file in source_files(site.logs, "logs", site.warehouse.path) if file.uri not in not_logs]
        if not logs:
            raise UserError(f"{site.logs.path} holds only orders or customers.\nCheck path under [logs].")
        # Two files of one identity are copies taken at different times. The later gets it, and the other its name.
        for file in sorted(logs, key=lambda file: (file.modified, file.name), reverse=True):
            identity = OF_LOGS + log_format.identify(file)
            present[OF_LOGS + file.name if identity in present else identity] = file
    return dict(sorted(present.items()))


def present_slices(run: Run, days: Days | None = None) -> dict[str, LogFile]:
    """Return the slices of the tables of logs and orders, by identity. A site that reads only files has none."""
    site = run.site
    present: dict[str, LogFile] = {}
    if site.logs.table:
        known = {
            entry.name: (entry.size, entry.modified)
            for entry in run.manifest().files.values()
            if entry.is_slice and entry.modified and entry.identity.startswith(OF_LOGS)
        }
        present |= {OF_LOGS + file.name: file for file in log_slices(run.spark, site.logs, days, known)}
    if site.orders and site.orders.table:
        file = whole_table(run.spark, site.orders.table, "orders")
        present[OF_ORDERS + file.name] = file
    return present


def days_of_a_night(manifest: Manifest, oldest: date, night: date) -> Days:
    """Return the days of a table that a night must look at: those it may rebuild, and any that no night has built.

    There is one more at each end, since the table's days may be in another time zone.
    """
    # Orders reach days for which no logs have been read yet.
    slices = [entry for entry in manifest.files.values() if entry.is_slice and entry.identity.startswith(OF_LOGS)]
    built = {day for entry in slices for day in entry.taken} & manifest.dated(night).keys()
    return min(oldest, max(built) + _DAY) - _DAY if built else None, night + _DAY
