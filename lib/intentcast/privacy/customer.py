"""What is held on a person outside the warehouse's tables: the customer table, their consent, and queued removals."""

import re
from dataclasses import dataclass
from datetime import date
from itertools import product
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.activation import owed
from intentcast.activation.contacts import HASH, normalised
from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.logged_consent import logged_answers
from intentcast.activation.reach import with_consent
from intentcast.identity.links import people
from intentcast.identity.person import Person
from intentcast.run import Run
from intentcast.schemas import texts
from intentcast.sources.customers import read_contacts, read_customers
from intentcast.storage.tables import LOGINS

_ISO_TIME = "yyyy-MM-dd'T'HH:mm:ssXXX"


@dataclass(frozen=True)
class QueuedRemoval:
    """A row that is kept for a forgotten person, to take them off a list that they were exported in."""

    destination: str
    segment: str
    day: date | None
    """The night whose removal file has it, or None while it waits for the next export."""


def customer_rows(run: Run, person: Person) -> list[dict[str, Any]]:
    """Return each version of their row, with its contact details and the attributes that models or segments use."""
    site = run.site
    if not (site.customers and person.users):
        return []
    rows = _of(person, read_contacts(run.spark, site, ever=True))
    used = {*site.customers.attributes, *(name for one in site.all_segments.values() for name in one.attributes)}
    if used:
        attributes = _of(person, read_customers(run.spark, site, sorted(used))).toDF("user", "since", "attributes")
        same = (F.col("user_id") == F.col("user")) & F.col("valid_from").eqNullSafe(F.col("since"))
        rows = rows.join(attributes, same, "left").drop("user", "since")
    in_order = rows.orderBy("user_id", "valid_from").withColumn("valid_from", F.date_format("valid_from", _ISO_TIME))
    return [row.asDict() for row in in_order.collect()]


def newest_consent(run: Run, person: Person) -> bool | None:
    """Return their newest answer, as an export would find it. If their devices differ, no wins."""
    nobody: list[Any] = [None]
    pairs = product(person.devices or nobody, person.users or nobody)
    ids = [{"visitor_id": device, "user_id": user} for device, user in pairs]
    members = run.spark.createDataFrame(pa.Table.from_pylist(ids, pa.schema(texts("visitor_id", "user_id"))))
    contacts = read_contacts(run.spark, run.site) if run.site.customers and person.users else None
    answers = logged_answers(run, people(run.read(LOGINS)))
    return with_consent(members, contacts, answers).agg(F.min("consent")).collect()[0][0]


def queued_removals(run: Run, person: Person) -> list[QueuedRemoval]:
    """Return their rows of the removal queue. One for an ad platform has no id, and is found by its hashed details."""
    queue = run.warehouse.record(owed.RECORD, owed.RemovalQueue).removals
    by_contact = any(DESTINATIONS[one.destination].by_contact for one in queue)
    details = _exported_details(run, person) if by_contact else set()
    # An address that was given is among the user ids, as its hash.
    addresses = {user for user in person.users if re.match(HASH, user)}

    def is_theirs(one: owed.Removal) -> bool:
        if not DESTINATIONS[one.destination].by_contact:
            return one.user_id in person.users or one.visitor_id in person.devices
        cells = set(one.removal.split(",")) - {""}
        return cells <= details or not cells.isdisjoint(addresses)

    found = (QueuedRemoval(one.destination, one.segment, one.day) for one in queue if is_theirs(one))
    return list(dict.fromkeys(found))


def _exported_details(run: Run, person: Person) -> set[str]:
    """Return every cell that an export would make of the contact details that they have had."""
    site = run.site
    if not (site.customers and person.users):
        return set()
    contacts = normalised(_of(person, read_contacts(run.spark, site, ever=True)), site.customers.phone_country)
    cells = [cell for one in DESTINATIONS.values() if one.by_contact for cell in one.removal(site.export).values()]
    return {row[0] for row in contacts.select(F.explode(F.array_compact(F.array(*cells)))).collect()}


def _of(person: Person, customers: DataFrame) -> DataFrame:
    return customers.where(F.col("user_id").isin(sorted(person.users)))
