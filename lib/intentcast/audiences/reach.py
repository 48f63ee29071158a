"""Who among a segment's members may go into a destination's file, and why the others may not."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.audiences.arms import CONTROL, arm
from intentcast.audiences.contacts import mailbox
from intentcast.audiences.destination import Destination
from intentcast.config.segments import Segments
from intentcast.config.site import Export

HELD_BACK = "held back in control"


def device_consent(events: DataFrame) -> DataFrame:
    """Each device's latest answer. Where two share an instant, no wins."""
    answers = events.where(F.col("consent").isNotNull() & F.col("visitor_id").isNotNull())
    latest = F.max(F.struct("time", (~F.col("consent")).alias("refused")))
    return answers.groupBy("visitor_id").agg((~latest["refused"]).alias("device_consent"))


def without_shared(contacts: DataFrame, users: DataFrame, segments: Segments, export: Export) -> DataFrame:
    """Blank the details by which a platform would reach someone else, who is in control or has refused.

    `users` has each `user_id` with their `person_id`. Two accounts with one mailbox are one human, so add `barred`.
    """
    refused = F.coalesce(~F.col("consent"), F.lit(False)) & F.lit(export.require_consent)
    in_control = F.col("person_id").isNotNull() & (arm(F.col("person_id"), segments) == CONTROL)

    def shared(detail: Column) -> Column:
        return F.max(refused | in_control).over(Window.partitionBy(detail, F.when(detail.isNull(), F.col("user_id"))))

    return (
        contacts.join(users, "user_id", "left")
        .withColumns(
            {"barred": shared(mailbox(F.col("email"))), "phone": F.when(~shared(F.col("phone")), F.col("phone"))}
        )
        .drop("person_id")
    )


def left_out(destination: Destination, segments: Segments, export: Export) -> Column:
    """Why a member's row is not in the file. Null if it is."""
    # The second arm is the one that they would have tonight, since the salt or the share may have changed.
    why = F.when((F.col("arm") == CONTROL) | (arm(F.col("person_id"), segments) == CONTROL), HELD_BACK)
    consent = F.col("consent")
    if destination.by_contact:
        why = why.when(F.col("user_id").isNull(), "not logged in")
        why = why.when(F.col("barred").isNull(), "not in the customer table")
    else:
        consent = F.when(~consent, False).otherwise(F.col("device_consent"))
    if destination.is_ad_platform and export.require_consent:
        why = why.when(~consent, "refused consent").when(consent.isNull(), "no consent recorded")
    if destination.by_contact:
        cells = destination.cells(export).values()
        why = why.when(F.col("barred"), "share a mailbox with someone in control or who refused")
        why = why.when(F.coalesce(*cells).isNull(), "no usable e-mail address or phone number")
    return why
