"""The customer attributes that the models see, as they were known at each cut."""

from collections.abc import Iterable
from datetime import date, timedelta
from hashlib import sha256

from pydantic import BaseModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.console import say
from intentcast.errors import listing
from intentcast.features.attribute_versions import ATTRIBUTES, changes, versions
from intentcast.privacy import forgotten
from intentcast.privacy.forgotten import Eraser, Forgotten
from intentcast.schemas import LOGINS, SEGMENTS, UNDATED
from intentcast.sources.customers import CUSTOMER, read_customers
from intentcast.sources.files import list_files
from intentcast.spark import day_of
from intentcast.steps.context import Run
from intentcast.storage.transaction import Transaction, begin_transaction

_RECORD = "_customers.json"


class _Attribute(BaseModel):
    delivery: str = ""
    """The one that it was last read from."""
    digests: dict[date, str] = {}
    """For each day from which it has new values."""


class _Deliveries(BaseModel):
    dated: bool = False
    """The table has a `valid_from`, and so its own past. Nothing of it is stored."""
    attributes: dict[str, _Attribute] = {}

    def last_day(self) -> date:
        """Of those stored."""
        days = [day for one in self.attributes.values() for day in one.digests]
        return UNDATED if self.dated else max(days, default=UNDATED)


def model_attributes(run: Run, transaction: Transaction, until: date) -> DataFrame:
    """The `CUSTOMER` columns, for cuts up to the end of `until`.

    A new delivery without dates is known from the end of `until`, or of the last day in the warehouse if that is later.
    """
    if not (names := run.spec.attributes):
        return run.spark.createDataFrame([], CUSTOMER)
    newest = max(run.manifest().dated(run.today - timedelta(days=1)), default=until)
    record, customers = _take_in(run, transaction, max(until, newest))
    if record.dated:
        if customers is None:
            return read_customers(run.spark, run.site, names, transaction.checkpoint)
        return customers.withColumn("attributes", F.map_filter("attributes", lambda name, _: name.isin(*names)))
    days = {day for day in (*run.warehouse.days(ATTRIBUTES), record.last_day()) if day <= until}
    return versions(transaction.read(run.spark, ATTRIBUTES, days), names, run.spec.zone)


def attribute_digests(run: Run, days: Iterable[date]) -> dict[date, str]:
    """For each day, a text that changes whenever the attributes of that day's cuts may have.

    This takes in a new delivery, in a change of its own. No published night and no day before the logs' last sees it.
    """
    days, names = sorted(days), run.spec.attributes
    if not names:
        return dict.fromkeys(days, "[]")
    delivered = [day for entry in run.manifest().files.values() for day in entry.holds if day < run.today]
    unpublished = [night + timedelta(days=1) for night in run.warehouse.days(SEGMENTS)]
    with begin_transaction(run.warehouse) as transaction:
        record, _ = _take_in(run, transaction, max([UNDATED, *days, *delivered, *unpublished]))
    known = {name: record.attributes[name].digests for name in names}
    if not record.dated:
        _warn_of_short_past(run, {name: min(digests) for name, digests in known.items()}, days)

    def digest(day: date) -> str:
        so_far = [sorted(one for one in digests.items() if one[0] <= day) for digests in known.values()]
        return sha256(str(so_far).encode()).hexdigest()

    return {day: digest(day) for day in days}


def warn_if_no_id_matches(run: Run, customers: DataFrame) -> None:
    """`customers` has a `user_id`. Only the screen gets the examples, since warnings are stored and mailed."""
    logins = run.warehouse.read(run.spark, LOGINS).select("user_id")
    if not logins.join(customers, "user_id", "semi").isEmpty():
        return
    logged, listed = (rows.agg(F.min("user_id")).collect()[0][0] for rows in (logins, customers))
    if logged and listed:
        run.warn(
            "None of the customer table's ids matches a login in the logs. "
            "Set user under [customers.columns] to the column with the ids that the logs have."
        )
        say(f'  For example, the customer table has "{listed}", and the logs have "{logged}".', "yellow")


def _take_in(run: Run, transaction: Transaction, day: date) -> tuple[_Deliveries, DataFrame | None]:
    """Stage a delivery that is new, as known from the end of `day`. Returns the record, and any rows just read."""
    assert run.site.customers is not None
    # The same change may have taken it in already.
    staged = transaction.file(_RECORD)
    record = (
        _Deliveries.model_validate_json(staged.read_bytes())
        if staged.exists()
        else run.warehouse.record(_RECORD, _Deliveries)
    )
    names, delivery = list(dict.fromkeys([*run.site.customers.attributes, *run.spec.attributes])), _delivery(run)
    if all(record.attributes.get(name, _Attribute()).delivery == delivery for name in names):
        return record, None

    customers = read_customers(run.spark, run.site, names, transaction.checkpoint)
    checksums, any_logs_in = _survey(run, customers, names)
    if not any_logs_in:
        warn_if_no_id_matches(run, customers)
    if (dated := set(checksums) != {UNDATED}) != record.dated:
        record = _Deliveries(dated=dated)
    if dated:
        transaction.drop(ATTRIBUTES, run.warehouse.days(ATTRIBUTES))
    else:
        day = max(day, record.last_day())
        _store(run, transaction, customers, names, day)
    for name in names:
        sums = {on: by_name[name] for on, by_name in checksums.items()}
        digests = sums if dated else record.attributes.get(name, _Attribute()).digests | {day: sums[UNDATED]}
        record.attributes[name] = _Attribute(delivery=delivery, digests=digests)
    staged.write_text(record.model_dump_json(), encoding="utf-8")
    return record, customers


def _delivery(run: Run) -> str:
    """A text that changes with the customer table's files, and with the way that they are read."""
    source = run.site.customers
    assert source is not None
    files = [(file.name, file.size, file.modified) for file in list_files(source.path, "customers")]
    settings = source.model_dump(exclude={"path", "attributes"})
    return sha256(f"{files} {settings} {run.spec.zone}".encode()).hexdigest()[:16]


def _survey(run: Run, customers: DataFrame, names: list[str]) -> tuple[dict[date, dict[str, str]], bool]:
    """A checksum of each attribute for each day of `valid_from`, and whether any customer has logged in."""
    logins = run.warehouse.read(run.spark, LOGINS).select("user_id", F.lit(True).alias("logs_in")).distinct()
    day = F.coalesce(day_of(F.col("valid_from"), run.spec.zone), F.lit(UNDATED))
    sums = [F.bit_xor(F.xxhash64("user_id", "valid_from", F.try_element_at("attributes", F.lit(n)))) for n in names]
    rows = customers.join(logins, "user_id", "left").groupBy(day).agg(F.count("logs_in"), *sums).collect()
    checksums = {row[0]: dict(zip(names, map(str, row[2:]), strict=True)) for row in rows}
    return checksums, any(row[1] for row in rows)


def _store(run: Run, transaction: Transaction, customers: DataFrame, names: list[str], day: date) -> None:
    """A later delivery for the same day replaces the earlier one's changes."""
    stored, is_named = run.warehouse.read(run.spark, ATTRIBUTES), F.col("name").isin(*names)
    eraser = Eraser(run.warehouse.record(forgotten.RECORD, Forgotten), run.warehouse.identity.hash_key)
    changed = changes(customers.where(~eraser.is_their_user()), stored.where(is_named & (F.col("day") < day)))
    others = stored.where(~is_named & (F.col("day") == day))
    transaction.write(ATTRIBUTES, [day], changed.withColumn("day", F.lit(day)).unionByName(others))


def _warn_of_short_past(run: Run, known_from: dict[str, date], days: list[date]) -> None:
    """Until most of the days that are learnt from have an attribute."""
    for first in sorted(set(known_from.values())):
        without = sum(day < first for day in days)
        text = (
            f"The customer table has no valid_from, so {listing(n for n in known_from if known_from[n] == first)} "
            f"can be used only from {first}, when first delivered. {without:,} of the {len(days):,} days have no such "
            "attributes yet, so the models learn little from them. That mends itself as nights pass, or at once "
            "if the table dates its rows in a valid_from column."
        )
        if 2 * without >= len(days) and text not in run.record.warnings:
            run.warn(text)
