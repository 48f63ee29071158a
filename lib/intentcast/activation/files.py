"""Formats audience files as CSV, writes them without collecting rows to the driver, and records each one."""

import shutil
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from pydantic import BaseModel
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.locations import files_below, spark_uri
from intentcast.storage.permissions import EXPORTS, restrict_permissions
from intentcast.storage.transaction import Transaction

RECORD = "_exports.json"


class ExportedFile(BaseModel):
    """One segment of one night, as it was exported to one destination."""

    day: date
    destination: str
    segment: str
    header: str
    removal_header: str
    people: int = 0
    left_out: dict[str, int] = {}
    needed: int = 0
    """The minimum list size if it was not reached, in which case no list is written. Otherwise 0."""
    removed: int = 0

    @property
    def key(self) -> tuple[str, str]:
        """The destination and the segment, which identify a list across nights."""
        return self.destination, self.segment

    def path(self, removals: bool = False) -> Path:
        """Return the path of the list or of its removal file, relative to the warehouse."""
        return Path(EXPORTS, str(self.day), self.destination, self.segment + (".remove.csv" if removals else ".csv"))


class Exports(BaseModel):
    """The record of every exported file."""

    sent: list[ExportedFile] = []
    """The files, in the order of export."""

    def live(self) -> list[ExportedFile]:
        """Return what the destinations may hold now: each list's latest night, and older ones exported after it."""
        found: dict[tuple[str, str], list[ExportedFile]] = {}
        for one in self.sent:
            since = found.get(one.key, [])
            found[one.key] = [*since, one] if since and one.day < since[0].day else [one]
        return [one for some in found.values() for one in some]


def csv_line(cells: Iterable[Column]) -> Column:
    """Return `cells` as one line of CSV, quoted and escaped against formula injection."""
    return F.concat_ws(",", *map(_cell, cells))


def _cell(value: Column) -> Column:
    text = F.regexp_replace(F.coalesce(value.cast("string"), F.lit("")), r"[\p{Cntrl}\u0085\u2028\u2029]", " ")
    # A spreadsheet evaluates a cell that begins with one of these characters, and many locales split cells at ";".
    inert = F.regexp_replace(text, r"""(?:^|;)(?=[\s"]*[=+\-@])""", "$0'")
    safe = F.when(text.rlike(r"^-?[\d.]+$"), text).otherwise(inert)
    quoted = F.concat(F.lit('"'), F.replace(safe, F.lit('"'), F.lit('""')), F.lit('"'))
    return F.when(safe.rlike('[",;]'), quoted).otherwise(safe)


def of(sent: Iterable[ExportedFile]) -> Column:
    """Return a filter for the rows of `_exported` that belong to the files in `sent`."""
    return F.concat_ws("/", "day", "destination", "segment").isin(
        [f"{s.day}/{s.destination}/{s.segment}" for s in sent]
    )


def write_files(transaction: Transaction, rows: DataFrame, sent: list[ExportedFile]) -> None:
    """Stage each list and its removals, from their rows of `_exported`."""
    parts, folder = ["day", "destination", "segment", "removed"], transaction.scratch()
    lines = rows.where(of(sent)).select(
        *parts,
        F.when(F.col("removed"), F.col("removal")).otherwise(F.col("line")).alias("text"),
        F.when(~F.col("removed"), F.col("score")).alias("score"),
    )
    in_order = lines.repartition(*parts).distinct().sortWithinPartitions(*parts, F.desc("score"), "text")
    in_order.drop("score").write.partitionBy(*parts).text(spark_uri(folder))
    written = sorted(files_below(folder))
    for one in sent:
        for removals, header in ((False, one.header), (True, one.removal_header)):
            if one.needed and not removals:
                transaction.remove(one.path())
                continue
            place = f"day={one.day}/destination={one.destination}/segment={one.segment}/removed={str(removals).lower()}"
            path = transaction.file(one.path(removals))
            with path.open("wb") as file:
                restrict_permissions(path)
                file.write(f"{header}\n".encode())
                for part in (name for name in written if name.startswith(f"{place}/part-")):
                    with (folder / part).open("rb") as text:
                        shutil.copyfileobj(text, file)
