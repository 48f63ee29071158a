"""Counts the days, visitors, events and buyers in cleaned rows, for `intentcast init`.

It takes one pass and no cache: each row becomes a few facts, each of a `kind`, and all kinds are counted together.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.sources.event_types import is_from_orders_file, is_order
from intentcast.sources.formats.fields import loose_text
from intentcast.sources.reading.columns import loose
from intentcast.sources.rows import AMBIGUOUS_DATE, FATAL_PROBLEMS

_MOST_EVENT_NAMES = 500
# During `init` there is no site.toml yet, so the fix is a command-line option.
_FIXES = {AMBIGUOUS_DATE: "Run init with --date-order dmy or --date-order mdy, which sets date_order."}
_FACT = {"name": "string", "who": "string", "day": "date", "line": "long", "content": "long"}


@dataclass(frozen=True)
class Survey:
    """A summary of the logs' contents."""

    days: list[date]
    """The days that have events or, if there are none, orders."""
    visitors: int
    accepted: int
    orders: int
    rejected: dict[str, int]
    events: dict[str, int]
    """The commonest events in the logs, commonest first."""
    rejected_orders: dict[str, int]
    """Those of the `rejected` rows that are from the orders file."""
    shared_ids: int
    """The number of rows whose event id also names a different event on the same day."""
    buyers: dict[tuple[date, date | None], int]
    """The number of people who bought on a day, by that day and the last one before it on which they bought."""

    @property
    def longest_run(self) -> list[date]:
        """The longest stretch of consecutive days, and of equal ones the latest."""
        runs: dict[int, list[date]] = {}
        for place, day in enumerate(self.days):
            runs.setdefault(day.toordinal() - place, []).append(day)
        return max(reversed(runs.values()), key=len, default=[])

    def buyers_between(self, after: date, until: date) -> int:
        """Return the number of distinct people who bought after the one day and up to the other."""
        return sum(n for (day, before), n in self.buyers.items() if (before or date.min) <= after < day <= until)


@dataclass(frozen=True)
class Readiness:
    """The amount of training data for one model. Buyers are an upper bound, since some are in no example."""

    model: str
    days_needed: int
    training_buyers: int
    test_buyers: int


def survey(cleaned: DataFrame, outcome: Collection[str]) -> Survey:
    """Summarise cleaned rows, whose purchases are spelt like one of `outcome`. Raise on any of the `FATAL_PROBLEMS`."""
    found: dict[str, list[Row]] = defaultdict(list)
    for row in sorted(_counted(_facts(cleaned, outcome)).collect(), key=lambda row: (-row.rows, row.name or "")):
        found[row.kind].append(row)
    for reason in FATAL_PROBLEMS:
        if first := min(found[reason], key=lambda row: row.name, default=None):
            cause, fix = FATAL_PROBLEMS[reason].format(file=first.name, line=first.line).split("\n", 1)
            raise UserError(f"{cause}\n{_FIXES.get(reason, fix)}")

    def by_name(kind: str) -> Counter[str]:
        return Counter({row.name: row.rows for row in found[kind]})

    return Survey(
        days=sorted(row.day for row in found["logged"] or found["order"]),
        visitors=sum(row.people for row in found["visitor"]),
        accepted=sum(row.rows for row in found["logged"]),
        orders=sum(row.rows for row in found["order"]),
        rejected=dict((by_name("rejected") + by_name("rejected order")).most_common()),
        events=dict(by_name("event")),
        rejected_orders=dict(by_name("rejected order")),
        shared_ids=sum(row.differing for row in found["event id"]),
        buyers={(row.day, row.day_before): row.people for row in found["buyer"]},
    )


def _facts(cleaned: DataFrame, outcome: Collection[str]) -> DataFrame:
    """Return the facts about each row. `who` is what is counted distinctly, and `name` what is counted by."""

    def fact(holds: Column, kind: Column | str, **fields: Column) -> Column:
        columns = (fields.get(key, F.lit(None)).cast(as_type).alias(key) for key, as_type in _FACT.items())
        return F.when(holds, F.struct(F.lit(kind).alias("kind"), *columns))

    reason, day, event = F.col("reason"), F.col("day"), F.col("event")
    accepted, from_orders = reason.isNull(), is_from_orders_file()
    logged = accepted & ~from_orders
    bought = is_order() | loose_text(event).isin(*set(map(loose, outcome)))
    content = F.xxhash64("visitor_id", "event", "page", "item")
    facts = F.array(
        fact(reason.isin(*FATAL_PROBLEMS), reason, name=F.col("file"), line=F.col("line")),
        fact(~accepted, F.when(from_orders, "rejected order").otherwise("rejected"), name=reason),
        fact(accepted & is_order(), "order", day=day),
        fact(logged, "logged", day=day),
        fact(logged, "event", name=event),
        fact(logged & F.col("visitor_id").isNotNull(), "visitor", who=F.col("visitor_id")),
        fact(logged & F.col("event_id").isNotNull(), "event id", who=F.col("event_id"), day=day, content=content),
        fact(accepted & bought, "buyer", who=F.coalesce("visitor_id", "user_id"), day=day),
    )
    return cleaned.select(F.explode(facts).alias("fact")).where(F.col("fact").isNotNull()).select("fact.*")


def _counted(facts: DataFrame) -> DataFrame:
    """Return totals whose number depends on the days and the files, and not on the rows."""
    each = (
        facts.groupBy("kind", "name", "who", "day")
        .agg(
            F.count("*").alias("rows"),
            F.min("line").alias("line"),
            (F.min("content") != F.max("content")).alias("differs"),
        )
        .withColumn("day_before", F.lag("day").over(Window.partitionBy("kind", "name", "who").orderBy("day")))
    )
    totals = each.groupBy(
        "kind", "name", "day", F.when(F.col("kind") == "buyer", F.col("day_before")).alias("day_before")
    ).agg(
        F.sum("rows").alias("rows"),
        F.count("*").alias("people"),
        F.min("line").alias("line"),
        F.sum(F.when(F.col("differs"), F.col("rows")).otherwise(0)).alias("differing"),
    )
    rank = F.row_number().over(Window.partitionBy("kind").orderBy(F.desc("rows"), "name"))
    return totals.withColumn("rank", rank).where((F.col("kind") != "event") | (F.col("rank") <= _MOST_EVENT_NAMES))


def readiness(found: Survey, site: Site) -> list[Readiness]:
    """Return, for each model, the number of distinct buyers before and in a test period that ends the longest run."""
    horizon, gate, last = site.features.horizon_days, site.gate, found.longest_run[-1]
    # For each model: the days that it needs, and how many of the last days its test labels cover.
    periods = {
        "visitor": (2 * horizon + gate.visitor_test_days + 1, horizon + gate.visitor_test_days - 1),
        "session": (gate.session_test_days + 2, gate.session_test_days),
    }
    splits = {model: (needed, last - timedelta(days=tested)) for model, (needed, tested) in periods.items()}
    return [
        Readiness(model, needed, found.buyers_between(date.min, split), found.buyers_between(split, last))
        for model, (needed, split) in splits.items()
    ]
