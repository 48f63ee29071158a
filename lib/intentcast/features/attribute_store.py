"""The customer attributes that the models see, as they were known at each cut."""

import logging
from collections.abc import Collection
from datetime import date, timedelta
from hashlib import sha256

from pydantic import BaseModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.errors import listing
from intentcast.features.attribute_versions import changes, versions
from intentcast.ingest import forgotten
from intentcast.ingest.forgotten import Eraser, Forgotten
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sources.customers import CUSTOMER, customer_files, read_customers
from intentcast.sources.reading.times import date_to_day_end
from intentcast.spark import day_of
from intentcast.storage.tables import ATTRIBUTES, DATED_ATTRIBUTES, LOGINS, SEGMENTS
from intentcast.storage.transaction import Transaction

log = logging.getLogger(__name__)

_RECORD = "_customers.json"


class _Attribute(BaseModel):
    delivery: str = ""
    """The one that it was last read from."""
    digests: dict[date, str] = {}
    """For each day from which it has new values."""


class _Deliveries(BaseModel):
    dated: bool = False
    """The table has a `valid_from`, and so its own past. Only its latest delivery is stored."""
    attributes: dict[str, _Attribute] = {}

    def last_day(self) -> date:
        """Of those stored."""
        days = [day for one in self.attributes.values() for day in one.digests]
        return UNDATED if self.dated else max(days, default=UNDATED)


def model_attributes(run: Run, transaction: Transaction, until: date) -> DataFrame:
    """Return the `CUSTOMER` columns for cuts up to the end of `until`, after ingesting any new delivery."""
    if not (names := run.spec.attributes):
        return run.spark.createDataFrame([], CUSTOMER)
    record = _ingest(run, transaction, _known_from(run, [until]))
    if record.dated:
        customers = transaction.read(run.spark, DATED_ATTRIBUTES, [UNDATED]).drop("day")
        return customers.withColumn("attributes", F.map_filter("attributes", lambda name, _: name.isin(*names)))
    days = {day for day in (*run.warehouse.days(ATTRIBUTES), record.last_day()) if day <= until}
    return versions(transaction.read(run.spark, ATTRIBUTES, days), names, run.spec.zone)


def ingest_attributes(run: Run, days: Collection[date]) -> None:
    """Commit a new delivery of the customer table, ahead of building the examples of these days."""
    if not (names := run.spec.attributes):
        return
    with run.transaction() as transaction:
        record = _ingest(run, transaction, _known_from(run, days))
    if not record.dated:
        _warn_of_short_past(run, {name: min(record.attributes[name].digests) for name in names}, sorted(days))


def warn_if_no_id_matches(run: Run, customers: DataFrame) -> None:
    """`customers` has a `user_id`. The example ids are only logged, since warnings are stored and mailed."""
    logins = run.read(LOGINS).select("user_id")
    if not logins.join(customers, "user_id", "semi").isEmpty():
        return
    logged, listed = (rows.agg(F.min("user_id")).collect()[0][0] for rows in (logins, customers))
    if logged and listed:
        run.warn(
            "None of the customer table's ids matches a login in the logs. "
            "Set user under [customers.columns] to the column with the ids that the logs have."
        )
        log.info('For example, the customer table has "%s", and the logs have "%s".', listed, logged)


def _known_from(run: Run, days: Collection[date]) -> date:
    """Return the day from whose end a new delivery without dates counts.

    It may tell of anything in the logs that have arrived, so no earlier day may see it, and nor may a published night.
    """
    delivered = [day for entry in run.manifest().files.values() for day in entry.holds if day < run.today]
    unpublished = [night + timedelta(days=1) for night in run.warehouse.days(SEGMENTS)]
    return max([UNDATED, *days, *delivered, *unpublished])


def _ingest(run: Run, transaction: Transaction, day: date) -> _Deliveries:
    """Stage the delivery if it is new, as known from the end of `day` unless it has dates. Return the record."""
    record, names, delivery = transaction.record(_RECORD, _Deliveries), list(run.spec.attributes), _delivery(run)
    if all(record.attributes.get(name, _Attribute()).delivery == delivery for name in names):
        return record

    customers = read_customers(run.spark, run.site, names, transaction.checkpoint)
    checksums, any_logs_in = _survey(run, customers, names)
    if not any_logs_in:
        warn_if_no_id_matches(run, customers)
    eraser = Eraser(run.warehouse.record(forgotten.RECORD, Forgotten), run.warehouse.identity.hash_key)
    customers = customers.where(~eraser.is_their_user())
    if (dated := set(checksums) != {UNDATED}) != record.dated:
        record = _Deliveries(dated=dated)
        transaction.mark_changed(ATTRIBUTES, [UNDATED])
        for table in (ATTRIBUTES, DATED_ATTRIBUTES):
            transaction.drop(table, run.warehouse.days(table))

    before = {name: record.attributes.get(name, _Attribute()).digests for name in names}
    if dated:
        digests = {name: {on: sums[name] for on, sums in checksums.items()} for name in names}
        differing = {on for name in names for on, _ in digests[name].items() ^ before[name].items()}
        transaction.mark_changed(ATTRIBUTES, differing)
        columns = {"valid_from": date_to_day_end(F.col("valid_from"), run.spec.zone), "day": F.lit(UNDATED)}
        transaction.write(DATED_ATTRIBUTES, [UNDATED], customers.withColumns(columns))
        record.attributes.clear()
    else:
        day = max(day, record.last_day())
        digests = {name: before[name] | {day: checksums[UNDATED][name]} for name in names}
        _stage_changes(run, transaction, customers, names, day)
    record.attributes |= {name: _Attribute(delivery=delivery, digests=digests[name]) for name in names}
    transaction.put(_RECORD, record)
    return record


def _delivery(run: Run) -> str:
    """A text that changes with the customer table's files, and with the way that they are read."""
    source = run.site.customers
    assert source is not None
    files = [(file.name, file.size, file.modified) for file in customer_files(run.spark, source, summarised=True)]
    settings = source.model_dump(exclude={"path", "table", "attributes", *([] if source.encoding else ["encoding"])})
    return sha256(f"{files} {settings} {run.spec.zone}".encode()).hexdigest()[:16]


def _survey(run: Run, customers: DataFrame, names: list[str]) -> tuple[dict[date, dict[str, str]], bool]:
    """A checksum of each attribute for each day of `valid_from`, and whether any customer has logged in."""
    logins = run.read(LOGINS).select("user_id", F.lit(True).alias("logs_in")).distinct()
    day = F.coalesce(day_of(F.col("valid_from"), run.spec.zone), F.lit(UNDATED))
    sums = [F.bit_xor(F.xxhash64("user_id", "valid_from", F.try_element_at("attributes", F.lit(n)))) for n in names]
    rows = customers.join(logins, "user_id", "left").groupBy(day).agg(F.count("logs_in"), *sums).collect()
    checksums = {row[0]: dict(zip(names, map(str, row[2:]), strict=True)) for row in rows}
    return checksums, any(row[1] for row in rows)


def _stage_changes(run: Run, transaction: Transaction, customers: DataFrame, names: list[str], day: date) -> None:
    """A later delivery for the same day replaces the earlier one's changes."""
    stored, is_named = run.read(ATTRIBUTES), F.col("name").isin(*names)
    changed = changes(customers, stored.where(is_named & (F.col("day") < day)))
    others = stored.where(~is_named & (F.col("day") == day))
    transaction.write(ATTRIBUTES, [day], changed.withColumn("day", F.lit(day)).unionByName(others))


def _warn_of_short_past(run: Run, known_from: dict[str, date], days: list[date]) -> None:
    """Until most of the days that are learnt from have an attribute."""
    for first in sorted(set(known_from.values())):
        without = sum(day < first for day in days)
        text = (
            f"The customer table has no valid_from, so {listing(n for n in known_from if known_from[n] == first)} "
            f"can be used only from {first}, when first delivered. {without:,} of the {len(days):,} days have no such "
            "attributes yet, so the models learn little from them. That improves as nights pass, or at once "
            "if the table dates its rows in a valid_from column."
        )
        if 2 * without >= len(days) and text not in run.record.warnings:
            run.warn(text)
