"""The owner key of a row: its device id or, for an order known only by its user id, that user id with a prefix."""

from pyspark.sql import Column
from pyspark.sql import functions as F

USER_MARK = " "
"""The prefix of a user's owner key. Ids are trimmed, so no device id begins with it."""

WITHOUT_DEVICE = "user:"
"""Followed by the user id, this is the `person_id` of a buyer who has never been seen on a device."""


def user_owner(user_id: Column) -> Column:
    """Return the owner key for a user id."""
    return F.concat(F.lit(USER_MARK), user_id)


def event_owner() -> Column:
    """Return a row's owner key: its `visitor_id`, or else the key for its `user_id`."""
    return F.coalesce("visitor_id", user_owner(F.col("user_id")))
