"""Retention: drops the days that are older than `keep_days`, if that is set."""

import logging
from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.activation import files, owed
from intentcast.activation.consent import answers_to_keep
from intentcast.activation.logged_consent import logged_answers
from intentcast.features.attribute_versions import latest_values
from intentcast.identity.links import people
from intentcast.locations import names_in
from intentcast.monitoring.night import NIGHTS
from intentcast.purchases.tables import carry_over_orders
from intentcast.reporting.morning import REPORTS
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.sessions.sessionize import days_around
from intentcast.spark import union
from intentcast.storage.manifest import MANIFEST
from intentcast.storage.runs import RUN_LOGS
from intentcast.storage.tables import (
    ATTRIBUTES,
    CONSENT,
    CUSTOMER_SCORES,
    ENTRIES,
    EVENTS,
    EXPORTED,
    LOGINS,
    PURCHASES,
    SEGMENTS,
    VISITOR_SCORES,
)
from intentcast.storage.transaction import Transaction

_IDS = ("visitor_id", "user_id", "person_id")

log = logging.getLogger(__name__)


def drop_old_days(run: Run, day: date) -> None:
    """Drop the days outside the `keep_days` that end on `day`, the night just published.

    Counting from that night and not from today means that a stalled feed or a wrong clock cannot empty the warehouse.
    """
    if (keep := run.site.warehouse.keep_days) is None:
        return
    warehouse, manifest = run.warehouse, run.manifest()
    manifest.kept_from = max(manifest.kept_from, day - timedelta(days=keep - 1))
    old = [other for other in manifest.days if manifest.is_expired(other)]
    with run.transaction() as transaction, transaction.expiring(manifest.kept_from):
        for table in warehouse.tables():
            if table.expires:
                transaction.drop(table, filter(manifest.is_expired, warehouse.days(table)))
        for folder, first in ((REPORTS, "%Y-%m-%d"), (NIGHTS, "%Y-%m-%d"), (RUN_LOGS, "%Y%m%d")):
            for name in names_in(warehouse.root / folder):
                if "2000" <= name < f"{manifest.kept_from:{first}}":
                    transaction.remove(f"{folder}/{name}")
        _drop_exports(run, transaction, manifest.kept_from)
        if old:
            _carry_over(run, transaction, day, manifest.kept_from)
        _carry_over_attributes(run, transaction, manifest.kept_from)
        manifest.drop_expired()
        transaction.put(MANIFEST, manifest)
    if old:
        log.info("Dropped the days before %s, as keep_days = %s asks.", manifest.kept_from, keep)


def _drop_exports(run: Run, transaction: Transaction, kept_from: date) -> None:
    """Drop old exports, except lists that a platform still holds, whose people could otherwise never be removed."""
    record = run.warehouse.record(files.RECORD, files.Exports)
    needed = [one for one in record.live() if one.people and not one.needed]
    if not (old := [one for one in record.sent if one.day < kept_from and one not in needed]):
        return
    record.sent = [one for one in record.sent if one not in old]
    days, still_used = {one.day for one in old}, {one.day for one in record.sent}
    transaction.drop(EXPORTED, days - still_used)
    transaction.write(EXPORTED, days & still_used, run.read(EXPORTED, days).where(files.of(record.sent)))
    for one in old:
        for path in (one.path(), one.path(removals=True)) if one.day in still_used else one.path().parents[1:2]:
            transaction.remove(path)
    transaction.put(files.RECORD, record)
    forgotten = run.warehouse.record(owed.RECORD, owed.RemovalQueue)
    owed.RemovalQueue(removals=[one for one in forgotten.removals if not one.is_in(old)]).stage(transaction)


def _carry_over(run: Run, transaction: Transaction, day: date, kept_from: date) -> None:
    """Retain the first logins, segment entries, consent and order ids of people who can still be in a segment.

    They are stored under `UNDATED`, so that these people keep their person id and arm, and do not enter a segment
    again.
    """
    is_old, logins = F.col("day") < kept_from, run.read(LOGINS)
    present = transaction.checkpoint(_present(run, day, kept_from))
    own = logins.where(~is_old).unionByName(logins.join(present, "visitor_id", "semi"))
    users = own.select("user_id").union(present.select("user_id"))
    # Another user's login is what marks one of their devices as shared.
    devices = logins.join(users, "user_id", "semi").select("visitor_id")
    firsts = (
        logins.where(is_old)
        .join(devices, "visitor_id", "semi")
        .groupBy("visitor_id", "user_id")
        .agg(F.min("time").alias("time"))
    )
    transaction.write(LOGINS, [UNDATED], firsts.withColumn("day", F.lit(UNDATED)))

    entered = run.read(ENTRIES, [old for old in run.warehouse.days(ENTRIES) if old < kept_from])
    staying = entered.join(present, "person_id", "semi")
    transaction.write(ENTRIES, [UNDATED], staying.withColumn("day", F.lit(UNDATED)))

    # A refusal on one of a person's devices counts for all of them.
    devices = devices.union(present.select("visitor_id"))
    answers = answers_to_keep(logged_answers(run, people(logins), before=kept_from), devices)
    transaction.write(CONSENT, [UNDATED], answers.withColumn("day", F.lit(UNDATED)))

    carry_over_orders(run, transaction, kept_from, present)


def _present(run: Run, day: date, kept_from: date) -> DataFrame:
    """Return the `visitor_id`, `user_id` or `person_id` of those with a recent visit, a kept order or a segment."""
    kept = [one for one in run.warehouse.days(PURCHASES) if one >= kept_from]
    tables = [run.read(EVENTS, days_around([day], run.spec.lookback_days - 1, 0))]
    tables += [run.read(one.own(PURCHASES), kept) for one in run.outcomes.values()]
    tables += [run.read(table, [day]) for table in (VISITOR_SCORES, CUSTOMER_SCORES, SEGMENTS)]
    ids = (rows.select(*(name for name in _IDS if name in rows.columns)) for rows in tables)
    return union(list(ids), fill_missing=True).distinct()


def _carry_over_attributes(run: Run, transaction: Transaction, kept_from: date) -> None:
    """Retain the attribute values in force on the first day kept, because later days store only changes."""
    if max(days := [day for day in run.warehouse.days(ATTRIBUTES) if day < kept_from], default=UNDATED) > UNDATED:
        values = latest_values(run.read(ATTRIBUTES, days))
        transaction.write(ATTRIBUTES, [UNDATED], values.withColumn("day", F.lit(UNDATED)))
