"""`export`: a night's segments as audience files, each with a list of those to remove since the last export."""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.audiences import files
from intentcast.audiences.contacts import normalised
from intentcast.audiences.destinations import DESTINATIONS
from intentcast.audiences.files import Exports, Sent
from intentcast.audiences.ledger import count_people, removals, row_for
from intentcast.audiences.reach import device_consent, without_shared
from intentcast.console import say, show_table
from intentcast.errors import UserError, listing, nearest
from intentcast.features.owners import with_owners
from intentcast.logs.customers import CONTACT_DETAILS, read_contacts
from intentcast.schemas import EVENTS, EXPORTED, SEGMENTS
from intentcast.sessions.sessionize import days_around
from intentcast.steps.context import Run
from intentcast.steps.history import History
from intentcast.warehouse.change import Change, changing


def export(run: Run, day: date | None = None, to: Sequence[str] = (), segments: Sequence[str] = ()) -> list[Sent]:
    day = run.published(day)
    with changing(run.warehouse) as change:
        return stage_exports(run, change, History(run, change, day), day, to, segments)


def stage_exports(
    run: Run, change: Change, history: History, day: date, to: Sequence[str] = (), segments: Sequence[str] = ()
) -> list[Sent]:
    site, record = run.site, run.warehouse.record(files.RECORD, Exports)
    to = list(dict.fromkeys(to or site.export.to or [name for name, one in DESTINATIONS.items() if one.suits(site)]))
    wanted = list(segments or site.export.segments or site.enabled_segments)
    sent = _planned(run, day, to, segments, record)
    with run.step(f"Exporting {day}"):
        reached = _reached(run, history, day, to, wanted)
        by_destination = F.inline(F.array(*(row_for(site, name) for name in to)))
        rows = reached.select("day", "segment", "visitor_id", "person_id", "user_id", by_destination)
        rows = change.spill(rows.where(files.of(sent)))
        count_people(site, rows, sent)
        listed = rows.where(F.col("left_out").isNull() & files.of(one for one in sent if not one.needed))
        listed = listed.drop("left_out").withColumn("removed", F.lit(False))

        keys, live = {one.key for one in sent}, record.live()
        before = [one for one in record.sent if one.key in keys and (one in live or one.day == day)]
        exported = run.warehouse.read(run.spark, EXPORTED, {one.day for one in before})
        ledger = change.spill(listed.unionByName(removals(site, day, listed, exported, before)))
        removed = ledger.where("removed").groupBy("destination", "segment").agg(F.count_distinct("key"))
        counts = {(destination, segment): count for destination, segment, count in removed.collect()}
        for one in sent:
            one.removed = counts.get(one.key, 0)

        others = run.warehouse.read(run.spark, EXPORTED, [day]).where(~files.of(sent))
        change.write(EXPORTED, [day], ledger.unionByName(others))
        files.write_files(change, ledger, sent)
        record.sent = [one for one in record.sent if one.path() not in {new.path() for new in sent}] + sent
        change.put(files.RECORD, record)
    _show(run, sent)
    return sent


def _planned(run: Run, day: date, to: list[str], segments: Sequence[str], record: Exports) -> list[Sent]:
    site, known = run.site, list(run.site.enabled_segments)
    # A segment that is no longer exported is still on the platforms, until its removals have been.
    usual = site.export.segments or known
    gone = [one.key for one in record.live() if one.segment not in usual and one.people and not one.needed]
    for name in set(segments) - {*known, *(segment for _, segment in gone)}:
        raise UserError(f'There is no segment "{name}". Did you mean "{nearest(name, known)}"?')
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
            Sent(day=day, destination=name, segment=segment, header=header, removal_header=removal_header)
            for segment in dict.fromkeys(wanted)
        ]
    return sent


def _reached(run: Run, history: History, day: date, to: list[str], segments: list[str]) -> DataFrame:
    """The members, with their user and all that is known of their consent now, however old the night is."""
    site, spark, zone = run.site, run.spark, run.question.zone
    newest = max(run.warehouse.days(EVENTS))
    members = run.warehouse.read(spark, SEGMENTS, [day]).where(
        F.col("segment").isin([name for name in segments if name in site.enabled_segments])
    )
    members = with_owners(members, history.people, zone).withColumnRenamed("linked_user", "user_id")
    since = days_around([day], run.question.lookback_days - 1, (newest - day).days)
    members = members.join(device_consent(run.warehouse.read(spark, EVENTS, since)), "visitor_id", "left")

    if not (site.customers and any(DESTINATIONS[name].is_ad_platform for name in to)):
        return members.withColumn("consent", F.lit(None).cast("boolean"))
    users = history.people.where(F.col("until").isNull()).select("user_id", "person_id").distinct()
    contacts = normalised(read_contacts(spark, site), site.customers.phone_country)
    contacts = without_shared(contacts, users, site.segments, site.export).select("user_id", "barred", *CONTACT_DETAILS)
    return members.join(contacts, "user_id", "left")


def _show(run: Run, sent: list[Sent]) -> None:
    def row(one: Sent) -> list[str]:
        people = f"none: {one.people:,} of the {one.needed:,} needed" if one.needed else f"{one.people:,}"
        whys = listing(f"{count:,} {why}" for why, count in one.left_out.items())
        return [f"{one.destination}/{one.segment}.csv", people, f"{one.removed:,}", whys]

    show_table(("File", "People", "To remove", "Left out"), [row(one) for one in sent])
    if sent:
        say(f"The files are in {run.warehouse.root / sent[0].path().parents[1]}. Upload each .remove.csv first.")
    if any(one.destination == "ga4" and one.people for one in sent) and not run.site.export.ga4_stream_id:
        run.warn("GA4 imports client ids only together with their stream. Set ga4_stream_id under [export].")
