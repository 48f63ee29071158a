"""The customer table: attributes for models and segments, and contact details for exports."""

from collections.abc import Callable, Collection, Mapping, Sequence

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from intentcast.config.columns import Column
from intentcast.config.site import Site
from intentcast.config.sources import Customers
from intentcast.errors import UserError
from intentcast.sources.catalog import whole_table
from intentcast.sources.cleaning import tidy, user_id_of
from intentcast.sources.consent import consent_of
from intentcast.sources.files import LogFile, source_files
from intentcast.sources.masking import masked, private_id
from intentcast.sources.reading.columns import set_under
from intentcast.sources.reading.limits import LONGEST_FIELD
from intentcast.sources.reading.tables import read_table
from intentcast.sources.reading.times import date_to_day_end, with_time
from intentcast.sources.rows import FATAL_PROBLEMS, NOT_UTF8, SET_ENCODING, TOO_LONG, UNREADABLE, garbled

CUSTOMER = "user_id string, valid_from timestamp, attributes map<string,string>"

_FAULTS = {
    UNREADABLE: "cannot be split into its columns. Fix or remove it.",
    TOO_LONG: "is too long. Fix or remove it.",
    NOT_UTF8: f"has text that is not valid in the file's encoding. {SET_ENCODING}",
    "bad_time": "has a valid_from that is not a time. Fix it, or set time_format under [customers].",
}


CONTACT_DETAILS = ("consent", "email", "phone", "first_name", "last_name", "country", "zip")
_FOREVER = 2**62


def customer_files(spark: SparkSession, source: Customers, summarised: bool = False) -> list[LogFile]:
    """Return the customer table's files, or its one slice, which has a size and a checksum if `summarised`."""
    if source.table:
        return [whole_table(spark, source.table, "customers", summarised)]
    return source_files(source, "customers")


def read_customers(
    spark: SparkSession,
    site: Site,
    attributes: Sequence[str] | None = None,
    once: Callable[[DataFrame], DataFrame] = lambda rows: rows,
) -> DataFrame:
    """Return the `CUSTOMER` columns, with one row per user and `valid_from`. Empty attributes are not in the map.

    `attributes` defaults to those that the models use. `once` may checkpoint the masked rows, which are otherwise
    parsed again for each check and each use.
    """
    if site.customers is None:
        return spark.createDataFrame([], CUSTOMER)
    names = site.customers.attributes if attributes is None else attributes
    # The names of attributes are data here, never names of columns.
    rows = _rows(spark, site, {f"attribute_{place}": name for place, name in enumerate(names)})
    versions = _versions(once(rows.withColumn("values", F.transform("values", masked))))
    named = F.map_from_arrays(F.array(*map(F.lit, names)).cast("array<string>"), "values")
    return versions.select("user_id", "valid_from", F.map_filter(named, lambda _, v: v.isNotNull()).alias("attributes"))


def read_contacts(spark: SparkSession, site: Site, ever: bool = False) -> DataFrame:
    """Return `user_id` and the `CONTACT_DETAILS` valid now, or all versions if `ever`. Never store the result.

    The details are unmasked. Current ones come with `consented_at` or `refused_at`, in epoch microseconds, if the
    customer has answered.
    """
    assert site.customers is not None
    named = site.customers.columns.model_dump(exclude_none=True)
    columns = {key: named.get(key, key) for key in CONTACT_DETAILS}
    versions = _versions(_rows(spark, site, columns, {*CONTACT_DETAILS} - {*named}))
    details = versions.withColumns({key: F.get("values", n) for n, key in enumerate(CONTACT_DETAILS)})
    if ever:
        return details.select("user_id", "valid_from", *CONTACT_DETAILS)
    nth = F.row_number().over(Window.partitionBy("user_id").orderBy(F.col("valid_from").desc_nulls_last()))
    begun = details.where(F.coalesce(F.col("valid_from") <= F.now(), F.lit(True)))
    newest = _with_answer_times(begun, site.logs.timezone).withColumn("nth", nth).where(F.col("nth") == 1)
    return newest.select("user_id", *CONTACT_DETAILS, "consented_at", "refused_at")


def _with_answer_times(versions: DataFrame, zone: str) -> DataFrame:
    """Add `consented_at`, the first version of the latest unbroken run of yeses, or else `refused_at`, the last no.

    Where the time is in doubt, the no wins: an undated yes is older than any other answer, and an undated no is newer.
    """
    of_user, said = Window.partitionBy("user_id"), F.col("said")
    earliest = F.coalesce(F.unix_micros("valid_from"), F.lit(-_FOREVER))
    latest = F.coalesce(F.unix_micros(date_to_day_end(F.col("valid_from"), zone)), F.lit(_FOREVER))
    is_in_last_run = F.col("last_other").isNull() | (earliest > F.col("last_other"))
    return (
        versions.withColumn("said", consent_of(F.col("consent")))
        .withColumn("last_other", F.max(F.when(~said.eqNullSafe(True), earliest)).over(of_user))
        .withColumn("consented_at", F.min(F.when(is_in_last_run, earliest)).over(of_user))
        .withColumn("refused_at", F.when(F.col("consented_at").isNull(), F.max(F.when(~said, latest)).over(of_user)))
    )


def _rows(
    spark: SparkSession, site: Site, attributes: Mapping[str, Column], optional: Collection[str] = ()
) -> DataFrame:
    source = site.customers
    assert source is not None
    user, valid_from = source.columns.user, source.columns.valid_from
    columns: dict[str, Column] = {
        "user": "user_id" if user is None else user,
        "valid_from": "valid_from" if valid_from is None else valid_from,
        **attributes,
    }
    records = read_table(
        spark,
        customer_files(spark, source),
        columns,
        optional=[*optional, *(["valid_from"] if valid_from is None else [])],
        sparse=[*attributes],
        fix=_fix,
    )
    tidied = records.withColumns({key: tidy(F.col(key)) for key in columns})
    timed = with_time(tidied.withColumn("time", F.col("valid_from")), source, site.logs.timezone, "customers")

    kept = ["user", *attributes]
    problem = F.coalesce(
        "problem",
        F.when(garbled(*kept), NOT_UTF8),
        F.when(F.array_max(F.array(*map(F.length, kept))) > LONGEST_FIELD, TOO_LONG),
        F.when(F.col("valid_from").isNotNull() & F.col("time").isNull(), "bad_time"),
    )
    return timed.select(
        "file",
        "line",
        problem.alias("problem"),
        private_id(user_id_of(F.col("user"))).alias("user_id"),
        F.col("time").alias("valid_from"),
        F.array(*attributes).cast("array<string>").alias("values"),
    )


def _versions(rows: DataFrame) -> DataFrame:
    """Return the distinct `user_id`, `valid_from` and `values`. Raise for an invalid row: no table stores rejects."""
    _refuse_faults(rows)
    known = rows.where(F.col("user_id").isNotNull())
    _refuse_conflicts(known)

    return known.select("user_id", "valid_from", "values").distinct()


def _fix(key: str, name: str) -> str:
    if key.startswith("attribute_"):
        return f'Correct attributes under [customers] or [segments] in site.toml. The nearest name is "{name}".'
    return set_under("customers.columns")(key, name)


def _refuse_faults(rows: DataFrame) -> None:
    fault = F.when(F.col("problem").isNotNull(), F.struct("file", "line", "problem"))
    customers, count, first = rows.agg(F.count("user_id"), F.count(fault), F.min(fault)).collect()[0]
    if count and first.problem in FATAL_PROBLEMS:
        raise UserError(FATAL_PROBLEMS[first.problem].format(file=first.file, line=first.line))
    if count:
        raise UserError(
            f"{count:,} of the customer table's rows cannot be used.\n"
            f"Line {first.line} of {first.file} {_FAULTS[first.problem]}"
        )
    if not customers:
        raise UserError(
            "The customer table has no row with a user id.\n"
            "Export it again, set user under [customers.columns], or remove [customers]."
        )


def _refuse_conflicts(rows: DataFrame) -> None:
    versions = rows.groupBy("user_id", "valid_from", "values").agg(F.min(F.struct("file", "line")).alias("at"))
    places = versions.groupBy("user_id", "valid_from").agg(F.min("at").alias("one"), F.max("at").alias("other"))
    conflicts = places.where(F.col("one") != F.col("other"))
    count, first = conflicts.agg(F.count("*"), F.min(F.struct("one", "other"))).collect()[0]
    if count:
        raise UserError(
            f"Line {first.one.line} of {first.one.file} and line {first.other.line} of {first.other.file} "
            f"give one customer different details for the same time (conflicts in all: {count:,}).\n"
            "Keep one row for each customer, or date each version in a valid_from column."
        )
