"""A segment's table of user ids or visitor ids."""

from collections.abc import Callable, Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from intentcast.config.conditions import IdTable
from intentcast.errors import UserError, listing
from intentcast.sources.catalog import whole_table
from intentcast.sources.cleaning import exact_id_of, user_id_of
from intentcast.sources.files import LogFile, source_files
from intentcast.sources.masking import private_id
from intentcast.sources.owner import user_without_device
from intentcast.sources.reading.columns import set_under
from intentcast.sources.reading.tables import columns_of, read_table
from intentcast.sources.rows import FATAL_PROBLEMS, NOT_UTF8, SET_ENCODING, garbled

_ROUNDED = "rounded"
_SCIENTIFIC = r"^\d(?:[.,]\d+)?[eE]\+\d\d$"
_FAULTS = FATAL_PROBLEMS | {
    NOT_UTF8: f"Line {{line}} of {{file}} has an id that is not valid in the file's encoding.\n{SET_ENCODING}",
    _ROUNDED: "Line {line} of {file} has an id like 1.23E+11, which a spreadsheet has rounded.\n"
    "Export the ids again, as text.",
}
_UNREADABLE = "Line {line} of {file} cannot be split into its columns.\nFix or remove it."


def read_ids(spark: SparkSession, source: IdTable, section: str, once: Callable[[DataFrame], DataFrame]) -> DataFrame:
    """Return `user_id` and `visitor_id` as the warehouse spells them, for each row that has either.

    `section` names the table of site.toml for messages, and `once` checkpoints the rows. Raise for an unusable row,
    since skipping it could leave someone off a list of people to exclude.
    """
    files = [whole_table(spark, source.table, section, False)] if source.table else source_files(source, section)
    named = source.model_dump(include={"user", "visitor"}, exclude_none=True)
    columns = named or {"user": "user_id", "visitor": "visitor_id"}
    records = read_table(spark, files, columns, set(columns) - set(named), sparse=columns, fix=set_under(section))
    user, visitor = (F.col(key) if key in columns else F.lit(None).cast("string") for key in ("user", "visitor"))
    user, visitor = user_id_of(user), exact_id_of(visitor)

    is_rounded = user.rlike(_SCIENTIFIC) | visitor.rlike(_SCIENTIFIC)
    problem = F.coalesce("problem", F.when(garbled(*columns), NOT_UTF8).when(is_rounded, _ROUNDED))
    # A list that was made from `segments` may hold the person id of a customer without a device.
    marked_user = user_without_device(visitor)
    rows = once(
        records.select(
            *("file", "line", problem.alias("problem")),
            private_id(F.coalesce(user, user_id_of(marked_user))).alias("user_id"),
            private_id(F.when(marked_user.isNull(), visitor)).alias("visitor_id"),
        )
    )
    _refuse_faults(rows, files, section)
    return rows.select("user_id", "visitor_id").dropna("all")


def _refuse_faults(rows: DataFrame, files: Sequence[LogFile], section: str) -> None:
    fault = F.when(F.col("problem").isNotNull(), F.struct("line", "problem"))
    by_file = rows.groupBy("file").agg(F.count(F.coalesce("user_id", "visitor_id")), F.min(fault)).collect()
    for name, ids, first in sorted(by_file, key=lambda row: row.file):
        if not ids and not (first and first.problem in _FAULTS):
            names = columns_of(next(file for file in files if file.name == name))
            raise UserError(
                f"{name} has rows, but no user id or visitor id. Its columns are: {listing(names)}.\n"
                f"Set user or visitor under [{section}] to the column with the ids, or to 0 if there is no header."
            )
        if first:
            raise UserError(_FAULTS.get(first.problem, _UNREADABLE).format(file=name, line=first.line))
    if not by_file and not any(map(columns_of, files)):
        raise UserError(
            f"{files[0].name}, which [{section}] names, is empty.\n"
            "Export it again. For a list of nobody, give it only its header."
        )
