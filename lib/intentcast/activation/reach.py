"""Decides which members of a segment may be exported to a destination, and why the others may not."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.activation.consent import with_answers
from intentcast.activation.contacts import mailbox
from intentcast.activation.destination import Destination
from intentcast.config.site import Export

HELD_BACK = "held back in control"
NO_DEVICE = "never seen on a device"
NOT_LOGGED_IN = "not logged in"
NO_CUSTOMER = "not in the customer table"
REFUSED = "refused consent"
NOT_ASKED = "no consent recorded"
SHARED_MAILBOX = "share a mailbox with someone in control or who refused"
NO_CONTACT = "no usable e-mail address or phone number"
BEYOND_CAP = "beyond max_exported"


def without_shared(contacts: DataFrame, in_control: DataFrame, export: Export) -> DataFrame:
    """Flag or blank the contact details that are shared with someone who is in control or has refused.

    A shared mailbox sets `barred`, since two accounts with one mailbox are one human. A shared phone becomes null.
    `in_control` has the `users_in_control`.
    """
    refused = F.coalesce(~F.col("consent"), F.lit(False)) & F.lit(export.require_consent)
    held = in_control.withColumn("held", F.lit(True))

    def shared(detail: Column) -> Column:
        with_same = Window.partitionBy(detail, F.when(detail.isNull(), F.col("user_id")))
        return F.max(refused | F.coalesce("held", F.lit(False))).over(with_same)

    return (
        contacts.join(held, "user_id", "left")
        .withColumns(
            {"barred": shared(mailbox(F.col("email"))), "phone": F.when(~shared(F.col("phone")), F.col("phone"))}
        )
        .drop("held")
    )


def with_consent(members: DataFrame, contacts: DataFrame | None, answers: DataFrame) -> DataFrame:
    """Add each member's contact details, their newest `consent`, and whether their device has `answered`."""
    if contacts is None:
        members = members.withColumns(dict.fromkeys(("refused_at", "consented_at"), F.lit(None).cast("long")))
    else:
        members = members.join(contacts, "user_id", "left")
    return with_answers(with_answers(members, answers, "user_id"), answers, "visitor_id")


def left_out(destination: Destination, export: Export) -> Column:
    """Return the reason for which a member is excluded from the destination's file, or null if they are included."""
    why = F.when(F.col("held_back"), HELD_BACK)
    if destination.by_contact:
        why = why.when(F.col("user_id").isNull(), NOT_LOGGED_IN).when(F.col("barred").isNull(), NO_CUSTOMER)
    elif destination.is_ad_platform:
        why = why.when(F.col("visitor_id").isNull(), NO_DEVICE)
    if destination.is_ad_platform and export.require_consent:
        # Cookie consent does not cover an e-mail address, and a customer's consent does not cover an unasked device.
        was_asked = F.col("asked_as_customer" if destination.by_contact else "answered")
        why = why.when(~F.col("consent"), REFUSED).when(~was_asked, NOT_ASKED)
    if destination.by_contact:
        cells = destination.cells(export).values()
        why = why.when(F.col("barred"), SHARED_MAILBOX).when(F.coalesce(*cells).isNull(), NO_CONTACT)
    return why
