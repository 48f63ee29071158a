"""Counts the days, visitors, events and buyers in cleaned rows, for `intentcast init`."""

from dataclasses import dataclass
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.sources.event_types import is_from_orders_file, is_order
from intentcast.sources.rows import AMBIGUOUS_DATE, FATAL_PROBLEMS

_MOST_EVENT_NAMES = 500
# During `init` there is no site.toml yet, so the fix is a command-line option.
_FIXES = {AMBIGUOUS_DATE: "Run init with --date-order dmy or --date-order mdy, which sets date_order."}


@dataclass(frozen=True)
class Survey:
    """A summary of the logs' contents."""

    days: list[date]
    visitors: int
    accepted: int
    orders: int
    rejected: dict[str, int]
    events: dict[str, int]
    """The commonest events in the logs, commonest first."""

    @property
    def longest_run(self) -> list[date]:
        """The longest stretch of consecutive days, and of equal ones the latest."""
        runs: dict[int, list[date]] = {}
        for place, day in enumerate(self.days):
            runs.setdefault(day.toordinal() - place, []).append(day)
        return max(reversed(runs.values()), key=len, default=[])


@dataclass(frozen=True)
class Readiness:
    """The amount of training data for one model. Buyers are an upper bound, since some are in no example."""

    model: str
    days_needed: int
    training_buyers: int
    test_buyers: int


def surveyed(cleaned: DataFrame) -> DataFrame:
    """Return the few columns that `survey` and `readiness` need, so that they can be cached for both."""
    who = F.coalesce("visitor_id", "user_id").alias("who")
    kinds = F.coalesce(is_order(), F.lit(False)).alias("is_order"), (~is_from_orders_file()).alias("is_logged")
    return cleaned.select("file", "line", "reason", "day", "event", "visitor_id", *kinds, who)


def survey(rows: DataFrame) -> Survey:
    """Summarise the result of `surveyed`. Raise if any row has one of the problems in `FATAL_PROBLEMS`."""
    totals = (
        rows.groupBy("reason", "is_order", "is_logged")
        .agg(F.count("*").alias("rows"), F.min(F.struct("file", "line")).alias("first"))
        .orderBy(F.desc("rows"), "reason")
        .collect()
    )
    rejected: dict[str, int] = {}
    for total in totals:
        if total.reason in FATAL_PROBLEMS:
            cause, fix = FATAL_PROBLEMS[total.reason].format(**total.first.asDict()).split("\n", 1)
            raise UserError(f"{cause}\n{_FIXES.get(total.reason, fix)}")
        if total.reason:
            rejected[total.reason] = rejected.get(total.reason, 0) + total.rows
    accepted = sum(total.rows for total in totals if total.reason is None and total.is_logged)
    orders = sum(total.rows for total in totals if total.reason is None and total.is_order)

    logged = rows.where(F.col("reason").isNull() & F.col("is_logged"))
    days, visitors = logged.agg(F.collect_set("day"), F.count_distinct("visitor_id")).collect()[0]
    events = logged.groupBy("event").count().orderBy(F.desc("count"), "event").limit(_MOST_EVENT_NAMES)
    names = {row.event: row["count"] for row in events.collect()}
    return Survey(sorted(days), visitors, accepted, orders, rejected, names)


def readiness(rows: DataFrame, outcome: list[str], last: date, site: Site) -> list[Readiness]:
    """Return, for each model, the number of distinct buyers before and in a test period that ends on `last`."""
    horizon, gate = site.features.horizon_days, site.gate
    # For each model: the days that it needs, and how many of the last days its test labels cover.
    periods = {
        "visitor": (2 * horizon + gate.visitor_test_days + 1, horizon + gate.visitor_test_days - 1),
        "session": (gate.session_test_days + 2, gate.session_test_days),
    }

    def buyers(when: Column) -> Column:
        return F.count_distinct(F.when(when, F.col("who")))

    bought = F.col("reason").isNull() & (F.col("is_order") | F.col("event").isin(outcome))
    in_test = [F.col("day") > last - timedelta(days=days) for _, days in periods.values()]
    counts = (
        rows.where(bought & (F.col("day") <= last))
        .agg(*(buyers(when) for tested in in_test for when in (~tested, tested)))
        .collect()[0]
    )
    return [
        Readiness(model, needed, *counts[2 * place : 2 * place + 2])
        for place, (model, (needed, _)) in enumerate(periods.items())
    ]
