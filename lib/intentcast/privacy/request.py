"""Resolves the user ids, visitor ids and e-mail addresses of a request to the ids that are stored."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from hashlib import sha256

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.activation.contacts import address
from intentcast.errors import UserError
from intentcast.run import Run
from intentcast.schemas import WITHOUT_DEVICE
from intentcast.sources.cleaning import tidy, user_id_of
from intentcast.sources.customers import read_contacts
from intentcast.sources.masking import private_id
from intentcast.storage.tables import EVENTS


@dataclass(frozen=True)
class Request:
    """The ids of a request, as the warehouse stores them."""

    users: set[str]
    """The user ids that were given, and the addresses that no customer has, which may have been logged as ids."""
    devices: set[str]
    customers: set[str]
    """The users who have had one of the addresses in the customer table."""
    customers_addresses: set[str]
    """Those addresses themselves, in case they were logged as user ids too."""


def resolve_request(run: Run, users: Collection[str], visitors: Collection[str], emails: Collection[str]) -> Request:
    """Clean and mask the ids as those in the logs were, and look the addresses up in the customer table."""
    customers, strangers, addresses = _users_at(run, emails)
    buyers = _buyers_among(run, visitors)
    named = strangers | _stored_ids(run, [*users, *buyers.values()], user_id_of)
    return Request(named, _stored_ids(run, set(visitors) - set(buyers), tidy), customers, addresses)


def _buyers_among(run: Run, visitors: Collection[str]) -> dict[str, str]:
    """Map each of `visitors` that is the person id of a buyer without a device to that buyer's user id."""
    if not (marked := {one for one in visitors if one.startswith(WITHOUT_DEVICE)}):
        return {}
    logged = run.read(EVENTS).select("visitor_id").where(F.col("visitor_id").isin(sorted(marked))).distinct()
    return {one: one.removeprefix(WITHOUT_DEVICE) for one in marked - {row[0] for row in logged.collect()}}


def _stored_ids(run: Run, ids: Collection[str], cleaned: Callable[[Column], Column]) -> set[str]:
    if not ids:
        return set()
    given = run.spark.createDataFrame(pa.table({"id": list(ids)}))
    found = [row[0] for row in given.select(private_id(cleaned(F.col("id")))).collect()]
    if None in found:
        raise UserError("One of the ids is empty, or a placeholder such as null. Give the id that the logs have.")
    return set(found)


def _users_at(run: Run, emails: Collection[str]) -> tuple[set[str], set[str], set[str]]:
    """Return the users who ever had these addresses, the addresses that no customer has, and the other addresses.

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
