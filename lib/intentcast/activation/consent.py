"""Resolves a person's latest consent answer, from all their devices and the customer table.

A tracker repeats a device's answer on every event. So a yes dates from when it was first given, and does not undo a
later no elsewhere. A no dates from when it was last repeated. Times are in epoch microseconds.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from intentcast.sources.cleaning import user_id_of
from intentcast.sources.owner import event_owner


def current_consent(answers: DataFrame, people: DataFrame) -> DataFrame:
    """Reduce rows with the `CONSENT` columns and a `day` to each device's last no, and any yes that followed it.

    Where two share an instant, no wins. An answer given while logged out gets the device's user.
    """
    said_yes, on_device = F.col("consent"), Window.partitionBy("owner")
    by_day = (
        answers.where(said_yes.isNotNull())
        .groupBy("visitor_id", "user_id", "consent", "day")
        .agg(F.min("time").alias("first"), F.max("time").alias("last"))
        .withColumn("user_id", user_id_of(F.col("user_id")))
        .withColumn("owner", event_owner())
        .where(F.col("owner").isNotNull())
        .withColumn("last_no", F.max(F.when(~said_yes, F.col("last"))).over(on_device))
    )

    def since_last_no(time: str) -> Column:
        return F.when(said_yes & (F.col("last_no").isNull() | (F.col(time) > F.col("last_no"))), F.col(time))

    yes_since = F.min(F.coalesce(since_last_no("first"), since_last_no("last"))).over(on_device)
    standing = (
        by_day.where(~said_yes | since_last_no("last").isNotNull())
        .withColumn("time", F.when(said_yes, yes_since).otherwise(F.col("last")))
        .groupBy("visitor_id", "user_id", "consent")
        .agg(F.max("time").alias("time"))
    )
    links = people.groupBy("linked_device", F.col("user_id").alias("linked_user")).agg(
        F.max(F.col("until").isNull()).alias("is_linked"), F.max("until").alias("until")
    )
    was_theirs = (F.col("visitor_id") == F.col("linked_device")) & (
        F.col("is_linked") | (F.col("time") < F.col("until"))
    )
    return standing.join(links, was_theirs, "left").select(
        "visitor_id", F.coalesce("user_id", user_id_of(F.col("linked_user"))).alias("user_id"), "time", "consent"
    )


def with_answers(rows: DataFrame, answers: DataFrame, key: str) -> DataFrame:
    """Update the rows' `refused_at` and `consented_at` from the `current_consent` that share their `key` column.

    Also set `consent` to the latest answer, and add `answered`: whether the key has an answer in the logs.
    """
    time = F.unix_micros("time")
    newest = answers.groupBy(key).agg(
        F.max(F.when(~F.col("consent"), time)).alias("no"), F.max(F.when(F.col("consent"), time)).alias("yes")
    )
    refused_at, consented_at = F.greatest("refused_at", "no"), F.greatest("consented_at", "yes")
    columns = {
        "refused_at": refused_at,
        "consented_at": consented_at,
        "consent": F.when(refused_at.isNotNull(), F.coalesce(consented_at > refused_at, F.lit(False))).when(
            consented_at.isNotNull(), True
        ),
        "answered": F.coalesce("no", "yes").isNotNull(),
    }
    return rows.join(newest, key, "left").withColumns(columns).drop("no", "yes")


def answers_to_keep(answers: DataFrame, devices: DataFrame) -> DataFrame:
    """Return the `current_consent` to retain: those of `devices`, and each user's latest answer if it is a no."""
    newest = (
        answers.where(F.col("user_id").isNotNull())
        .groupBy("user_id")
        .agg(F.max(F.struct("time", (~F.col("consent")).alias("refused"))).alias("newest"))
    )
    refusals = newest.where("newest.refused").select("user_id", "newest.time", F.lit(False).alias("consent"))
    return answers.join(devices, "visitor_id", "semi").unionByName(refusals, allowMissingColumns=True)
