"""Reads the answers on consent that the logs have given."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.activation.consent import current_consent
from intentcast.ingest.stored import unpacked
from intentcast.run import Run
from intentcast.schemas import UNDATED
from intentcast.spark import union
from intentcast.storage.declaration import Table
from intentcast.storage.tables import CONSENT, EVENTS, REJECTED, WAITING


def logged_answers(run: Run, people: DataFrame, before: date = date.max) -> DataFrame:
    """Return the `current_consent` of all days before `before`. A no never expires, so no look-back applies."""

    def read(table: Table) -> DataFrame:
        return run.read(table, [d for d in run.warehouse.days_with_rows(table) if UNDATED < d < before])

    # After a no, a tracker may leave out the device's id, and the row is rejected for that. It may still name the user.
    refusals = unpacked(read(REJECTED).where(F.col("raw").contains('"consent":false')))
    sources = [read(EVENTS), read(WAITING), refusals, run.read(CONSENT)]
    return current_consent(union([rows.select(*CONSENT.columns.names, "day") for rows in sources]), people)
