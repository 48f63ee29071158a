"""The queue of rows that remove forgotten people from the lists that they were exported in.

A row is pending until its list is next exported, and is then in that night's removal file. When a later night of the
list is exported, it is deleted from here and from that file.
"""

from collections.abc import Collection
from datetime import date

import pyarrow as pa
from pydantic import BaseModel
from pyspark.sql import DataFrame, SparkSession

from intentcast.activation.files import ExportedFile
from intentcast.storage.tables import EXPORTED
from intentcast.storage.transaction import Transaction

RECORD = "_removals.json"


class Removal(BaseModel):
    """The columns of `EXPORTED` that a removal needs."""

    destination: str
    segment: str
    key: str
    removal: str
    visitor_id: str | None = None
    person_id: str | None = None
    user_id: str | None = None
    day: date | None = None
    """The night whose removal file has it, or None while it is pending."""

    def is_in(self, sent: Collection[ExportedFile]) -> bool:
        """Return whether this row is in the removal file of any of `sent`."""
        return any((one.key, one.day) == ((self.destination, self.segment), self.day) for one in sent)


class RemovalQueue(BaseModel):
    """The queue of removals, as it is stored in the warehouse."""

    removals: list[Removal] = []

    def lists(self) -> list[tuple[str, str]]:
        """Return the destination and the segment of each list that has queued removals."""
        return sorted({(one.destination, one.segment) for one in self.removals})

    def advance(self, sent: list[ExportedFile], earlier: list[ExportedFile]) -> list[ExportedFile]:
        """Assign the pending rows to the files of `sent`, and drop the rows that an earlier night's file had.

        Return those of `earlier` whose files must be rewritten without the dropped rows.
        """
        nights = {one.key: one.day for one in sent}
        superseded = [one for one in earlier if one.day < nights.get(one.key, date.min)]
        held = {(one.destination, one.segment, one.day) for one in self.removals}
        outdated = [one for one in superseded if (*one.key, one.day) in held]
        self.removals = [one for one in self.removals if not one.is_in(outdated)]
        for one in self.removals:
            one.day = one.day or nights.get((one.destination, one.segment))
        return outdated

    def rows(self, spark: SparkSession, sent: list[ExportedFile]) -> DataFrame | None:
        """Return the rows for the removal files of `sent` in the columns of `EXPORTED`, or None if there are none."""
        rows = [one.model_dump() for one in self.removals if one.is_in(sent)]
        schema = EXPORTED.columns.append(pa.field("day", pa.date32()))
        return spark.createDataFrame(pa.Table.from_pylist(rows, schema)) if rows else None

    def stage(self, transaction: Transaction) -> None:
        """Write the queue in `transaction`, or delete its file if it is empty."""
        if self.removals:
            transaction.put(RECORD, self)
        else:
            transaction.remove(RECORD)
