"""The answer to an access request under articles 15 and 20 of the GDPR, as JSON. Its texts address the person."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_jsonable_python

from intentcast.activation.destinations import DESTINATIONS
from intentcast.config.site import Site
from intentcast.privacy.decisions import Decisions
from intentcast.privacy.held import Held
from intentcast.privacy.scores import Score
from intentcast.schemas import CUSTOMER_DAYS, Target
from intentcast.storage.tables import declaration_of

FORMAT = "intentcast-access-1"

TABLE_TEXTS = {
    "events": "What you did on the site, and your orders as they were recorded",
    "rejected": "Records that were set aside, such as repeats",
    "_waiting": "Records that have arrived and are not yet processed",
    "_order_events": "Copies of the records that mention an order",
    "logins": "When you first logged in on each device, each day",
    "sessions": "Your visits",
    "purchases": "Your orders",
    "refunds": "Your refunds and cancellations",
    "_attributes": "Your customer attributes, under the day from which each applied",
    "_dated_attributes": "Your customer attributes, with the time from which each applied",
    "_consent": "Your answers on consent, from days whose other records were deleted",
    "visitor_examples": "Summaries of your visits, from which models learn",
    "session_examples": "Summaries of single visits, from which models learn",
    "churn_examples": "Summaries of your visits, from which models learn who returns",
    "customer_examples": "Summaries of your orders and visits, from which models learn who buys again",
    "visitor_scores": "Your scores as a visitor, each night",
    "session_scores": "The score of each of your visits",
    "customer_scores": "Your scores as a customer, each night",
    "segments": "The lists that you were in, each night",
    "_entries": "When you first entered each list, for measuring the effect of campaigns",
    "_exported": "Your rows in the files that were made for recipients",
}
"""What each table holds, in words for the person."""

_PURPOSES = (
    "To estimate whether you will buy or come back, and how much you will spend.",
    "To choose from that whom to advertise or write to, and whom to leave alone.",
    "To train and check the statistical models that make those estimates.",
    "To measure the effect of campaigns, by comparing people who were contacted with a random group who were not.",
)
_RIGHTS = (
    "You may ask for this data to be corrected or erased, or for its use to be restricted.",
    "You may object to direct marketing, and to profiling for it, and you may withdraw your consent at any time.",
    "You may pass this file to another organisation.",
    "You may complain to a data protection authority.",
)


def access_answer(site: Site, held: Held, scores: list[Score], night: Decisions | None) -> dict[str, Any]:
    """Return the person's data, with its purposes, sources, retention and recipients, and an account of the scoring."""
    recipients = [
        {
            "destination": one.destination,
            "name": _recipient_name(one.destination),
            "segment": one.segment,
            "nights": one.nights,
            "is_listed": one.is_listed,
            "files": one.files,
        }
        for one in held.recipients
    ]
    answer = {
        "format": FORMAT,
        "created_at": datetime.now(UTC).replace(microsecond=0),
        "timezone": site.logs.timezone,
        "person": {"user_ids": held.users, "device_ids": held.devices, "consent": held.consent},
        "purposes": _PURPOSES,
        "sources": list(_sources(site)),
        "retention": list(_retention(site, held)),
        "recipients": recipients,
        "queued_removals": held.removals,
        "scoring": list(_scoring(site)),
        "scores": scores,
        "decisions": night,
        "rights": _RIGHTS,
        "not_included": list(_not_included(site, held)),
        "customer": held.customer,
        "tables": {name: {"holds": table_text(name), "rows": rows} for name, rows in held.tables.items()},
    }
    return to_jsonable_python(answer)


def table_text(name: str) -> str:
    """Return what a table holds. An additional outcome's table says which outcome it is about."""
    table = declaration_of(name)
    if table and table.outcome:
        return f"{table_text(name.removesuffix(f'_{table.outcome}'))}, for the goal “{table.outcome}”"
    return TABLE_TEXTS.get(name, "Other records")


def _recipient_name(destination: str) -> str:
    one = DESTINATIONS[destination]
    if not one.is_ad_platform:
        return "The site's own systems for customer contact"
    return f"{one.title}, by {'hashed contact details' if one.by_contact else 'device id'}"


def _sources(site: Site) -> Iterator[str]:
    if not site.logs.is_absent:
        yield "The site's logs of what your browser or app did on it."
    if site.orders:
        yield "The site's records of orders."
    if site.customers:
        yield "The site's customer records."


def _retention(site: Site, held: Held) -> Iterator[str]:
    if held.is_forgotten:
        yield (
            "You have been erased from this system. It keeps keyed hashes of your ids, with which it turns away new "
            "records of you, and what is listed here."
        )
    if days := site.warehouse.keep_days:
        yield f"Records are deleted after {days:,} days."
        yield (
            "While you still visit or log in, your first logins, your orders, your first entry in each list and your "
            "answers on consent are kept for longer. So are a refusal of consent, your customer attributes, and your "
            "row in the latest file for each recipient. Most such rows have the day 1970-01-01."
        )
    else:
        yield "No time limit is set. Records are kept until they are erased."


def _scoring(site: Site) -> Iterator[str]:
    targets, whom, inputs = set(site.predictions.targets), [], "your orders, your refunds and what you spent"
    if targets - {Target.CUSTOMER}:
        whom.append(f"the visitors of the last {site.features.lookback_days} days")
    if Target.CUSTOMER in targets:
        whom.append(f"the customers of the last {CUSTOMER_DAYS} days")
    if not site.logs.is_absent:
        inputs = (
            "the pages, products and prices that you viewed, your basket, how recent and frequent your visits were, "
            f"your kind of device, your country, how you came to the site, {inputs}"
        )
    yield (
        f"Each night, statistical models score {' and '.join(whom)}. They have learnt from the past what tends to "
        f"come before a purchase or a return. They look at {inputs}."
    )
    if attributes := site.customers.attributes if site.customers else []:
        yield f"They also use these of your customer attributes: {', '.join(attributes)}."
    yield (
        "Fixed rules on these scores and on what you did then put you in lists, with no person reviewing each case. "
        "A list is used to choose who sees advertising or is written to, or who is left alone. Its reasons are the "
        "things that raised your score the most, or else its own rule."
    )
    if share := site.segments.control_percent:
        yield f"A random {share:g}% of people are in the control group, and are passed to no recipient."


def _not_included(site: Site, held: Held) -> Iterator[str]:
    if held.shared_devices:
        yield (
            "Other people have also logged in or ordered on a device that you used. From such a device, only records "
            "that carry your user id are included, since the others may be theirs. Summaries, reasons and conditions "
            "that draw on that device are left out too."
        )
    yield "This file covers the system that makes marketing lists, and not the site's raw logs or its other systems."
    if site.customers:
        yield "Of your customer record, it has only the fields that this system reads."
