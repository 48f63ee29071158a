"""The audience files: their rows as lines of CSV, the record of each, and writing them without collecting them."""

import shutil
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from pydantic import BaseModel
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.storage.permissions import EXPORTS, close_to_others
from intentcast.storage.transaction import Transaction
from intentcast.storage.warehouse import spark_uri

RECORD = "_exports.json"


class Sent(BaseModel):
    """One segment of one night, as it was exported to one destination."""

    day: date
    destination: str
    segment: str
    header: str
    removal_header: str
    people: int = 0
    left_out: dict[str, int] = {}
    needed: int = 0
    """Set where there were too few people, and so there is no list."""
    removed: int = 0

    @property
    def key(self) -> tuple[str, str]:
        return self.destination, self.segment

    def path(self, removals: bool = False) -> Path:
        return Path(EXPORTS, str(self.day), self.destination, self.segment + (".remove.csv" if removals else ".csv"))


class Exports(BaseModel):
    sent: list[Sent] = []
    """In the order of sending."""

    def live(self) -> list[Sent]:
        """What the destinations may have now: each list's latest night, and any older one exported after it."""
        found: dict[tuple[str, str], list[Sent]] = {}
        for one in self.sent:
            since = found.get(one.key, [])
            found[one.key] = [*since, one] if since and one.day < since[0].day else [one]
        return [one for some in found.values() for one in some]


def csv_line(cells: Iterable[Column]) -> Column:
    return F.concat_ws(",", *map(_cell, cells))


def _cell(value: Column) -> Column:
    text = F.regexp_replace(F.coalesce(value.cast("string"), F.lit("")), r"[\p{Cntrl}\u0085\u2028\u2029]", " ")
    # A spreadsheet runs a cell that begins with one of these marks, and in many countries a cell begins after ";".
    inert = F.regexp_replace(text, r"""(?:^|;)(?=[\s"]*[=+\-@])""", "$0'")
    safe = F.when(text.rlike(r"^-?[\d.]+$"), text).otherwise(inert)
    quoted = F.concat(F.lit('"'), F.replace(safe, F.lit('"'), F.lit('""')), F.lit('"'))
    return F.when(safe.rlike('[",;]'), quoted).otherwise(safe)


def of(sent: Iterable[Sent]) -> Column:
    """Which rows of `_exported` belong to these."""
    return F.concat_ws("/", "day", "destination", "segment").isin(
        [f"{s.day}/{s.destination}/{s.segment}" for s in sent]
    )


def write_files(transaction: Transaction, rows: DataFrame, sent: list[Sent]) -> None:
    """Stage each list and its removals, from their rows of `_exported`."""
    parts, folder = ["day", "destination", "segment", "removed"], transaction.scratch()
    lines = rows.where(of(sent)).select(
        *parts,
        F.when(F.col("removed"), F.col("removal")).otherwise(F.col("line")).alias("text"),
        F.when(~F.col("removed"), F.col("score")).alias("score"),
    )
    in_order = lines.repartition(*parts).distinct().sortWithinPartitions(*parts, F.desc("score"), "text")
    in_order.drop("score").write.partitionBy(*parts).text(spark_uri(folder))
    for one in sent:
        for removals, header in ((False, one.header), (True, one.removal_header)):
            if one.needed and not removals:
                transaction.remove(one.path())
                continue
            place = f"day={one.day}/destination={one.destination}/segment={one.segment}/removed={str(removals).lower()}"
            path = transaction.file(one.path(removals))
            with path.open("wb") as file:
                close_to_others(path)
                file.write(f"{header}\n".encode())
                for part in sorted((folder / place).glob("part-*")):
                    with part.open("rb") as text:
                        shutil.copyfileobj(text, file)
