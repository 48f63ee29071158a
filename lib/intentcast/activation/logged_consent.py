"""Reads the answers on consent that the logs have given."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.activation.consent import CONSENT, standing_answers
from intentcast.ingest.stored import unpacked
from intentcast.schemas import EVENTS, REJECTED, UNDATED, WAITING, Table
from intentcast.spark import union
from intentcast.steps.context import Run


def logged_answers(run: Run, people: DataFrame, before: date = date.max) -> DataFrame:
    """The standing answers of all days before this one. A no holds however old it is, so no look-back applies."""

    def read(table: Table) -> DataFrame:
        return run.warehouse.read(
            run.spark, table, [d for d in run.warehouse.days_with_rows(table) if UNDATED < d < before]
        )

    # After a no, a tracker may leave out the device's id, and the row is rejected for that. It may still name the user.
    refusals = unpacked(read(REJECTED).where(F.col("raw").contains('"consent":false')))
    sources = [read(EVENTS), read(WAITING), refusals, run.warehouse.read(run.spark, CONSENT)]
    return standing_answers(union([rows.select(*CONSENT.columns.names, "day") for rows in sources]), people)
