"""Whose a row is: its device's or, for an order known only by its user id, that user's."""

from pyspark.sql import Column
from pyspark.sql import functions as F

USER_MARK = " "
"""Ids are trimmed, so none begins with this, and a user cannot be taken for a device."""

WITHOUT_DEVICE = "user:"
"""Followed by the user id, this is the `person_id` of a buyer who has never been seen on a device."""


def user_owner(user_id: Column) -> Column:
    return F.concat(F.lit(USER_MARK), user_id)


def event_owner() -> Column:
    return F.coalesce("visitor_id", user_owner(F.col("user_id")))
