"""Writes a night's segments as audience files, each with a list of the people to remove since the last export."""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.activation import files, owed
from intentcast.activation.consent import with_answers
from intentcast.activation.contacts import normalised
from intentcast.activation.control import users_in_control, with_held_back
from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.empty import why_empty
from intentcast.activation.files import ExportedFile, Exports
from intentcast.activation.ledger import count_people, on_platforms, removals, row_for
from intentcast.activation.logged_consent import logged_answers
from intentcast.activation.owed import RemovalQueue
from intentcast.activation.ranking import cap_rank, within_caps
from intentcast.activation.reach import NO_CUSTOMER, with_consent, without_shared
from intentcast.errors import UserError, listing, suggestion
from intentcast.features.attribute_store import warn_if_no_id_matches
from intentcast.features.store import FeatureStore
from intentcast.identity.owners import with_owners
from intentcast.run import Run
from intentcast.segments.guests import read_guests
from intentcast.segments.id_tables import evaluated_segments, read_id_tables
from intentcast.sources.customers import read_contacts
from intentcast.storage.tables import EXPORTED, SEGMENTS
from intentcast.storage.transaction import Transaction


def exported_to(run: Run, day: date) -> list[str]:
    """Return the destinations that have had files of this night."""
    return sorted({one.destination for one in run.warehouse.record(files.RECORD, Exports).sent if one.day == day})


def check_not_exported(run: Run, day: date) -> None:
    """Raise if the segments of `day` have been exported."""
    if sent := exported_to(run, day):
        raise UserError(
            f"The segments of {day} were exported to {listing(sent)}, and are the record of who was targeted.\n"
            "To replace them all the same, add --force, and then export again."
        )


def stage_exports(
    run: Run,
    transaction: Transaction,
    store: FeatureStore,
    day: date,
    to: Sequence[str] = (),
    segments: Sequence[str] = (),
) -> list[ExportedFile]:
    """Stage the files of these destinations and segments, or of those in the settings. Return a record of each."""
    site, record = run.site, run.warehouse.record(files.RECORD, Exports)
    to = list(dict.fromkeys(to or site.export.to or [name for name, one in DESTINATIONS.items() if one.suits(site)]))
    wanted = list(segments or site.export.segments or site.enabled_segments)
    forgotten = run.warehouse.record(owed.RECORD, RemovalQueue)
    sent = _planned(run, day, to, segments, record, forgotten)
    with run.stage(f"Exporting {day}"):
        rows = transaction.checkpoint(export_rows(run, transaction, store, day, to, wanted).where(files.of(sent)))
        count_people(site, rows, sent)
        listed = rows.where(F.col("left_out").isNull() & files.of(one for one in sent if not one.needed))
        listed = listed.drop("left_out").withColumn("removed", F.lit(False))

        keys, live = {one.key for one in sent}, record.live()
        before = [one for one in record.sent if one.key in keys and (one in live or one.day == day)]
        exported = run.read(EXPORTED, {one.day for one in before})
        earlier = on_platforms(day, exported, before).withColumn("forgotten", F.lit(False))
        outdated = forgotten.advance(sent, record.sent)
        if (theirs := forgotten.rows(run.spark, sent)) is not None:
            earlier = earlier.unionByName(theirs.withColumn("forgotten", F.lit(True)))
        ledger = transaction.checkpoint(
            listed.withColumn("forgotten", F.lit(False)).unionByName(removals(site, day, listed, earlier))
        )
        removed = ledger.where("removed").groupBy("destination", "segment").agg(F.count_distinct("key"))
        counts = {(destination, segment): count for destination, segment, count in removed.collect()}
        for one in sent:
            one.removed = counts.get(one.key, 0)

        others = run.read(EXPORTED, [day]).where(~files.of(sent))
        transaction.write(EXPORTED, [day], ledger.where(~F.col("forgotten")).drop("forgotten").unionByName(others))
        files.write_files(transaction, ledger, sent)
        if outdated:
            files.write_files(transaction, run.read(EXPORTED, {one.day for one in outdated}), outdated)
        forgotten.stage(transaction)
        record.sent = [one for one in record.sent if one.path() not in {new.path() for new in sent}] + sent
        transaction.put(files.RECORD, record)
    _warn(run, sent)
    return sent


def export_rows(
    run: Run, transaction: Transaction, store: FeatureStore, day: date, to: list[str], segments: list[str]
) -> DataFrame:
    """Return each member's row for each destination. `left_out` says why it may not be sent, or is null."""
    reached = _members_with_consent(run, transaction, store, day, to, segments)
    by_destination = F.inline(F.array(*(row_for(run.site, name) for name in to)))
    ids = ("visitor_id", "person_id", "user_id")
    rows = reached.select("day", "segment", *ids, cap_rank(run.site).alias("rank"), by_destination)
    return within_caps(run.site, rows)


def _planned(
    run: Run, day: date, to: list[str], segments: Sequence[str], record: Exports, forgotten: RemovalQueue
) -> list[ExportedFile]:
    site, known = run.site, list(run.site.enabled_segments)
    # A segment that is no longer exported stays on the platforms until its removal file has been exported.
    usual = site.export.segments or known
    held = [*(one.key for one in record.live() if one.people and not one.needed), *forgotten.lists()]
    gone = [(name, segment) for name, segment in held if segment not in usual]
    for name in set(segments) - {*known, *(segment for _, segment in gone)}:
        raise UserError(f'There is no segment "{name}". {suggestion(name, known)}')
    sent = []
    for name in to:
        if name not in DESTINATIONS:
            raise UserError(f'Unknown destination "{name}". Choose from: {listing(DESTINATIONS)}.')
        destination = DESTINATIONS[name]
        if destination.by_contact and site.customers is None:
            raise UserError(
                f"{destination.title} finds people by e-mail address or phone number, and there is no customer table.\n"
                "Add [customers] to the settings, or export to ga4 or csv."
            )
        header, removal_header = (",".join(cells(site.export)) for cells in (destination.cells, destination.removal))
        wanted = segments or [*usual, *(segment for other, segment in gone if other == name)]
        sent += [
            ExportedFile(day=day, destination=name, segment=segment, header=header, removal_header=removal_header)
            for segment in dict.fromkeys(wanted)
        ]
    return sent


def _members_with_consent(
    run: Run, transaction: Transaction, store: FeatureStore, day: date, to: list[str], segments: list[str]
) -> DataFrame:
    """Return the members with their user id, `held_back`, contact details and current consent, on any night."""
    site = run.site
    id_tables = read_id_tables(run, transaction, evaluated_segments(site))
    if (guests := read_guests(run, store.people, day, id_tables.values())) is not None:
        guests = transaction.checkpoint(guests)
    counting = [one for one in run.warehouse.days_with_rows(SEGMENTS) if (day - one).days < site.monitor.lift_days]
    held = users_in_control(store.people, guests, run.read(SEGMENTS, counting), site.segments)

    everyone = with_owners(run.read(SEGMENTS, [day]), store.people, run.spec.zone)
    members = everyone.where(F.col("segment").isin([name for name in segments if name in site.enabled_segments]))
    members = with_held_back(members.withColumnRenamed("linked_user", "user_id"), held, guests, site.segments)
    answers = transaction.checkpoint(logged_answers(run, store.people))

    if site.customers is None:
        return with_consent(members, None, answers)
    contacts = read_contacts(run.spark, site)
    if any(DESTINATIONS[name].by_contact for name in to):
        contacts = normalised(contacts, site.customers.phone_country).withColumn(
            "asked_as_customer", F.coalesce("consented_at", "refused_at").isNotNull()
        )
        contacts = without_shared(with_answers(contacts, answers, "user_id"), held, site.export)
    return with_consent(members, contacts, answers)


def _warn(run: Run, sent: list[ExportedFile]) -> None:
    for text in why_empty(run.site, sent):
        run.warn(text)
    by_contact = [one for one in sent if DESTINATIONS[one.destination].by_contact]
    if any(NO_CUSTOMER in one.left_out for one in by_contact) and not any(one.people for one in by_contact):
        warn_if_no_id_matches(run, read_contacts(run.spark, run.site))
    if any(one.destination == "ga4" and one.people for one in sent) and not run.site.export.ga4_stream_id:
        run.warn("GA4 imports client ids only together with their stream. Set ga4_stream_id under [export].")
