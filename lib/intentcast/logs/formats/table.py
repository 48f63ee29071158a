"""Any CSV, TSV, JSON Lines or Parquet, mapped by [logs.columns]."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.logs.consent import consent_of
from intentcast.logs.files import LogFile
from intentcast.logs.format import Format
from intentcast.logs.reading.amounts import with_value
from intentcast.logs.reading.columns import set_under
from intentcast.logs.reading.tables import columns_of, read_table
from intentcast.logs.reading.times import with_time
from intentcast.logs.rows import as_rows
from intentcast.schemas import Meaning

_FIELDS = {"visitor": "visitor_id", "user": "user_id", "session": "given_session"}
_IN_EVERY_ROW = {"visitor", "time", "event"}


def read(spark: SparkSession, files: Sequence[LogFile], logs: Logs) -> DataFrame:
    if logs.columns is None:
        raise UserError(
            'format = "table" needs to know which columns hold the visitor and the time.\n'
            "Add [logs.columns] with visitor and time to site.toml, or let `intentcast init LOGS` find them."
        )
    columns = logs.columns.model_dump(exclude_none=True)
    records = read_table(spark, files, columns, sparse=set(columns) - _IN_EVERY_ROW, fix=set_under("logs.columns"))
    records = with_time(records, logs, logs.timezone)
    if "value" in columns:
        records = with_value(records, logs)
    fields = {_FIELDS.get(key, key): F.col(key) for key in columns}
    if "consent" in columns:
        fields["consent"] = consent_of(F.col("consent"))
    return as_rows(records, **{"event": F.lit("page_view")} | fields)


def _spellings(*names: str) -> tuple[str, ...]:
    """`page view` also as `page_view`, `PageView`, `Page View`, `PAGE_VIEW` and so on."""
    spellings = []
    for name in names:
        camel = name[0] + name.title()[1:]
        for cased in (name, name.title(), name.upper(), name.capitalize(), camel):
            spellings += [cased.replace(" ", joint) for joint in ("_", "", " ", "-")]
    return tuple(dict.fromkeys(spellings))


FORMAT = Format(
    read,
    lambda file: len(columns_of(file)) > 1,
    Meaning(
        page_views=_spellings("page view", "view", "pv", "page viewed", "screen view"),
        carts=_spellings("add to cart", "cart", "add to basket", "added to cart", "product added"),
        outcome_events=_spellings("purchase", "buy", "order", "transaction", "order completed", "purchased"),
    ),
)
