"""YOOCHOOSE (RecSys Challenge 2015): clicks and buys, in two files without headers."""

import re
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.event_mapping import EventMapping
from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.files import LogFile
from intentcast.sources.format import Format
from intentcast.sources.products import priced
from intentcast.sources.reading.tables import columns_of, first_records, read_table
from intentcast.sources.reading.times import with_time
from intentcast.sources.rows import as_rows
from intentcast.spark import union

_CLICKS = {"session": 0, "time": 1, "item": 2, "category": 3}
_BUYS = {"session": 0, "time": 1, "item": 2, "unit_price": 3, "units": 4}
_LINE = re.compile(r"\d+,\d{4}-\d\d-\d\dT[\d:.]+Z,\d+,(\d+|S|\d+,\d+)")


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    """Return `rows.ROW` for every click and buy in the files. Raise if a file has the wrong number of columns."""
    widths = {file: len(columns_of(file)) for file in files}
    for file, width in widths.items():
        if width not in (0, len(_CLICKS), len(_BUYS)):
            raise UserError(
                f"{file.name} has {width} columns, where YOOCHOOSE's clicks have 4 and its buys 5.\n"
                'Set format = "table" under [logs] and map its columns, or let `intentcast init LOGS` do it.'
            )

    # A price of 0 means that it is not known.
    price = F.nullif(F.col("unit_price").try_cast("double"), F.lit(0))
    units = F.col("units").try_cast("double")
    buy = {"event": F.lit("purchase"), "value": price * units, **priced(price, units)}
    click = {"event": F.lit("page_view"), "category": F.col("category")}
    shared = {"visitor_id": F.col("session"), "given_session": F.col("session")}
    shared |= {"time": F.col("time"), "item": F.col("item")}

    parts = []
    for columns, fields in ((_CLICKS, click), (_BUYS, buy)):
        if alike := [file for file in files if (widths[file] or len(_CLICKS)) == len(columns)]:
            records = with_time(read_table(spark, alike, columns), logs, logs.timezone)
            parts.append(as_rows(records, **shared | fields))
    return union(parts)


def _recognises(file: LogFile) -> bool:
    try:
        columns = columns_of(file)
    except UserError:
        return False
    if columns not in ([*_CLICKS.values()], [*_BUYS.values()]):
        return False
    rows = list(zip(*first_records(file, columns, 20).values(), strict=True))
    return 2 * sum(bool(_LINE.fullmatch(",".join(map(str, row)))) for row in rows) > len(rows)


FORMAT = Format(read, _recognises, EventMapping(page_views=("page_view",), carts=(), outcome_events=("purchase",)))
