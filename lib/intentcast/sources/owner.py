"""The owner key of a row: its device id or, for an order known only by its user id, that user id with a prefix."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.schemas import USER_MARK, WITHOUT_DEVICE


def user_owner(user_id: Column) -> Column:
    """Return the owner key for a user id."""
    return F.concat(F.lit(USER_MARK), user_id)


def user_without_device(person_id: Column) -> Column:
    """Return the user id in the `person_id` of someone who has no device. It is null for anyone else."""
    return F.when(person_id.startswith(WITHOUT_DEVICE), F.substr(person_id, F.lit(len(WITHOUT_DEVICE) + 1)))


def event_owner() -> Column:
    """Return a row's owner key: its `visitor_id`, or else the key for its `user_id`."""
    return F.coalesce("visitor_id", user_owner(F.col("user_id")))
