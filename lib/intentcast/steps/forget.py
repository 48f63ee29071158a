"""`forget`: erases people from every table and export, and keeps their rows from being read in again."""

from collections.abc import Callable, Collection
from datetime import date
from hashlib import sha256

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.activation import files, owed
from intentcast.activation.consent import CONSENT
from intentcast.activation.contacts import address
from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.owed import Owed, Removal
from intentcast.console import say, show_table
from intentcast.errors import UserError
from intentcast.features.attribute_versions import ATTRIBUTES
from intentcast.identity.guests import guest_links, sole_orders
from intentcast.identity.person import Person, find_person
from intentcast.ingest.intake import stage_events
from intentcast.ingest.stored import as_judged, unpacked
from intentcast.privacy import forgotten
from intentcast.privacy.forgotten import Eraser, Forgotten
from intentcast.schemas import (
    BY_OUTCOME,
    ENTRIES,
    EVENTS,
    EXPORTED,
    LOGINS,
    ORDER_EVENTS,
    REJECTED,
    SEGMENTS,
    UNDATED,
    WAITING,
    Table,
)
from intentcast.sources.cleaning import tidy, user_id_of
from intentcast.sources.customers import read_contacts
from intentcast.sources.masking import private_id
from intentcast.sources.owner import WITHOUT_DEVICE
from intentcast.spark import union
from intentcast.steps.context import Run
from intentcast.steps.sessionize import check_settings
from intentcast.steps.summarise import summarise_days
from intentcast.storage.forgotten_record import EXPECTED
from intentcast.storage.manifest import MANIFEST
from intentcast.storage.transaction import Transaction, begin_transaction

MOST_IDS = 10_000


def forget(
    run: Run,
    users: Collection[str] = (),
    visitors: Collection[str] = (),
    emails: Collection[str] = (),
    dry_run: bool = False,
) -> dict[str, int]:
    """Returns how many rows each table had of them."""
    if not 0 < len(users) + len(visitors) + len(emails) <= MOST_IDS:
        raise UserError(f"Say whom to forget with --user, --visitor or --email, up to {MOST_IDS:,} at a time.")
    manifest, warehouse = run.manifest(), run.warehouse
    if not manifest.days:
        raise UserError(f"{warehouse.root} holds no logs.\nCheck -c, or start with `intentcast sessionize`.")
    check_settings(run.site, manifest)

    with run.step("Looking for their rows"), begin_transaction(warehouse) as transaction:
        customers, strangers, guesses = _users_at(run, emails)
        buyers = _buyers_among(run, visitors)
        named = strangers | _stored_ids(run, [*users, *buyers.values()], user_id_of)
        devices = _stored_ids(run, set(visitors) - set(buyers), tidy)
        person, eraser = _identify(run, transaction, named | customers | guesses, devices)
        found = {table: _by_day(_logged(run, table).where(eraser.is_theirs())) for table in (EVENTS, REJECTED, WAITING)}
        derived = {
            table: _by_day(warehouse.read(run.spark, table).where(person.is_in(table)))
            for table in (SEGMENTS, ENTRIES, EXPORTED, CONSENT, ATTRIBUTES, *warehouse.of_every_outcome(*BY_OUTCOME))
            if warehouse.days_with_rows(table)
        }
        if UNDATED in warehouse.days_with_rows(LOGINS):
            derived[LOGINS] = _by_day(warehouse.read(run.spark, LOGINS, [UNDATED]).where(person.is_in(LOGINS)))
        remembered = {ORDER_EVENTS: _by_day(_remembered_orders(run).where(eraser.is_theirs()))}
        counts = {table.name: sum(days.values()) for table, days in (found | derived | remembered).items() if days}

        known = Eraser(warehouse.record(forgotten.RECORD, Forgotten), eraser.secret)
        if not (counts or customers or known.knows(named, devices)):
            raise UserError(
                "Nothing in the warehouse matches what was given, so nobody was forgotten.\n"
                "Check each id, and whether it is a user's or a visitor's. If their logs are new, read those first."
            )
        unknown = _unknown(run, person.users - guesses, person.devices, found) if counts else 0
        record = warehouse.record(files.RECORD, files.Exports)
        uploaded = _uploaded(run, person, record) if derived.get(EXPORTED) else []

        if not dry_run:
            _erase_logged(run, transaction, eraser, found)
            if remembered[ORDER_EVENTS]:
                transaction.write(ORDER_EVENTS, [UNDATED], _remembered_orders(run).where(~eraser.is_theirs()))
            summarise_days(run, transaction, manifest, {*found[EVENTS], *found[REJECTED]})
            for table, days in derived.items():
                if days:
                    transaction.write(table, days, warehouse.read(run.spark, table, days).where(~person.is_in(table)))
            _erase_exported(run, transaction, record, derived.get(EXPORTED, {}), uploaded)
            transaction.put(MANIFEST, manifest)
            transaction.put(forgotten.RECORD, known.forgotten | eraser.forgotten)
            transaction.file(EXPECTED).touch()

    if unknown:
        run.warn(f"{unknown:,} of the ids are in no log. Check them, and whether each is a user's or a visitor's.")
    _show(person, counts, uploaded, dry_run)
    return counts


def _identify(run: Run, transaction: Transaction, users: set[str], devices: set[str]) -> tuple[Person, Eraser]:
    """Follow the given ids through logins, and through the orders that guests placed."""

    def read(tables: tuple[Table, ...], *columns: str) -> DataFrame:
        rows = union([_logged(run, table).select("visitor_id", "user_id", *columns) for table in tables])
        return rows.withColumn("user_id", user_id_of(F.col("user_id")))

    logins = read((LOGINS, REJECTED, WAITING))
    copies = read((EVENTS, REJECTED, WAITING), "order_id", "event", "offline", "time", "value")
    copies = transaction.checkpoint(copies.where(F.col("order_id").isNotNull()))
    links = transaction.checkpoint(logins.dropna().distinct().unionByName(guest_links(copies, logins)))
    person = find_person(links, users, devices)
    eraser = Eraser(Forgotten(), run.warehouse.identity.hash_key).adding(
        user_ids=person.users, devices=person.devices, shared=person.shared
    )
    return person, eraser.adding(orders=sole_orders(copies, eraser.is_theirs()))


def _buyers_among(run: Run, visitors: Collection[str]) -> dict[str, str]:
    """The user of each of these ids that is the person id of a buyer who was never seen on a device."""
    if not (marked := {one for one in visitors if one.startswith(WITHOUT_DEVICE)}):
        return {}
    logged = _logged(run, EVENTS).select("visitor_id").where(F.col("visitor_id").isin(sorted(marked))).distinct()
    return {one: one.removeprefix(WITHOUT_DEVICE) for one in marked - {row[0] for row in logged.collect()}}


def _stored_ids(run: Run, ids: Collection[str], cleaned: Callable[[Column], Column]) -> set[str]:
    if not ids:
        return set()
    given = run.spark.createDataFrame(pa.table({"id": list(ids)}))
    found = [row[0] for row in given.select(private_id(cleaned(F.col("id")))).collect()]
    if None in found:
        raise UserError("One of the ids is empty, or only says that there is none. Give the id that the logs have.")
    return set(found)


def _users_at(run: Run, emails: Collection[str]) -> tuple[set[str], set[str], set[str]]:
    """The users who have ever had these addresses, the addresses that no customer has, and the other addresses.

    An address may have been logged as a user id, so those are returned as such.
    """
    if any("@" not in email for email in emails):
        raise UserError("One of the addresses has no @. Give an id with --user or --visitor.")
    if not emails:
        return set(), set(), set()
    found: dict[str, set[str]] = {email.strip().lower(): set() for email in emails}
    if run.site.customers:
        spelt = {text: email for email in found for text in (email, sha256(email.encode()).hexdigest())}
        customers = read_contacts(run.spark, run.site, ever=True).select(
            "user_id", address(F.col("email")).alias("email")
        )
        for user, email in customers.where(F.col("email").isin(list(spelt))).collect():
            found[spelt[email]].add(user)
    strangers = _stored_ids(run, [email for email in found if not found[email]], user_id_of)
    return set().union(*found.values()), strangers, _stored_ids(run, found, user_id_of) - strangers


def _logged(run: Run, table: Table) -> DataFrame:
    rows = run.warehouse.read(run.spark, table)
    return unpacked(rows) if table is REJECTED else rows


def _remembered_orders(run: Run) -> DataFrame:
    """The order events that have outlasted `keep_days`. All others are derived from `events` again."""
    return run.warehouse.read(run.spark, ORDER_EVENTS, [UNDATED])


def _by_day(rows: DataFrame) -> dict[date, int]:
    return {row.day: row["count"] for row in rows.groupBy("day").count().collect()}


def _unknown(run: Run, users: set[str], devices: set[str], found: dict[Table, dict[date, int]]) -> int:
    """How many of their ids no row has."""
    rows = union([_logged(run, t).where(F.col("day").isin(*found[t])).select("user_id", "visitor_id") for t in found])
    rows = rows.withColumn("user_id", user_id_of(F.col("user_id")))
    kinds = {"user_id": users, "visitor_id": devices}
    seen = rows.agg(*(F.count_distinct(F.when(F.col(k).isin(sorted(ids)), F.col(k))) for k, ids in kinds.items()))
    return len(users) + len(devices) - sum(seen.collect()[0])


def _erase_logged(run: Run, transaction: Transaction, eraser: Eraser, found: dict[Table, dict[date, int]]) -> None:
    def read(table: Table, days: Collection[date]) -> DataFrame:
        return run.warehouse.read(run.spark, table, days)

    if days := {*found[EVENTS], *found[REJECTED]}:
        stage_events(transaction, days, eraser.erase(as_judged(read(EVENTS, days), read(REJECTED, days))))
    if found[WAITING]:
        transaction.write(WAITING, found[WAITING], eraser.erase(read(WAITING, found[WAITING])))


def _uploaded(run: Run, person: Person, record: files.Exports) -> list[Removal]:
    """Their rows in each destination's latest files, with no more than it takes to remove them there."""
    latest = record.live()
    rows = run.warehouse.read(run.spark, EXPORTED, {one.day for one in latest})
    by_contact = F.col("destination").isin([name for name, one in DESTINATIONS.items() if one.by_contact])
    ids = [F.when(~by_contact, F.col(name)).alias(name) for name in ("visitor_id", "person_id", "user_id")]
    theirs = rows.where(files.of(latest) & person.is_in(EXPORTED)).select(
        "destination", "segment", "key", "removal", *ids
    )
    return [Removal(**row.asDict()) for row in sorted(theirs.distinct().collect(), key=str)]


def _erase_exported(
    run: Run, transaction: Transaction, record: files.Exports, days: Collection[date], uploaded: list[Removal]
) -> None:
    if not (rewritten := [one for one in record.sent if one.day in days]):
        return
    files.write_files(transaction, transaction.read(run.spark, EXPORTED, days), rewritten)
    # The files lose the rows of those forgotten earlier too, and may not have been uploaded yet.
    earlier = run.warehouse.record(owed.RECORD, Owed).removals
    pending = [one.model_copy(update={"day": None}) if one.is_in(rewritten) else one for one in earlier]
    Owed(removals=pending + uploaded).stage(transaction)


def _show(person: Person, counts: dict[str, int], uploaded: list[Removal], dry_run: bool) -> None:
    if counts:
        shared = f" On {len(person.shared):,} more, other people's logins stay." if person.shared else ""
        say(
            f"{'This would erase' if dry_run else 'Erased'} {len(person.devices):,} devices, with their "
            f"logins and sessions.{shared}"
        )
        show_table(("Table", "Rows"), [(name, f"{count:,}") for name, count in counts.items()])
    else:
        say("The warehouse holds no rows of theirs.")
    if uploaded:
        say(
            "\nThey are in these lists until you export and upload them again. The next removal files name them:",
            "bold",
        )
        for one in uploaded:
            say(f"{one.destination}/{one.segment}: {one.removal}")
    if not dry_run:
        say(
            "\nTheir rows will be turned away if they are read again. Your raw logs and customer table still hold them."
        )
