"""Writes a day's `session_scores`, `visitor_scores` and `customer_scores`."""

from collections.abc import Callable
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.concurrency import concurrently
from intentcast.run import Run
from intentcast.schemas import CUSTOMER_DAYS, Target
from intentcast.scoring.day import ScoredDay, Scores
from intentcast.scoring.ranks import with_percentile
from intentcast.storage.declaration import Table
from intentcast.storage.tables import CUSTOMER_SCORES, SESSION_SCORES, VISITOR_SCORES
from intentcast.storage.transaction import Transaction


def stage_scores(run: Run, transaction: Transaction, scored: ScoredDay) -> None:
    """Stage every outcome's scores. A table whose targets are all switched off loses the day, if it had it."""
    day, writes = scored.day, []
    for name, one in run.outcomes.items():
        scores = scored.outcomes[name]
        for table, targets, rows_of in _TABLES:
            if set(targets) & set(one.targets):
                rows = rows_of(scores)
                rows = rows.where(F.col("day") == day) if "day" in rows.columns else rows.withColumn("day", F.lit(day))
                writes.append(partial(transaction.write, one.own(table), [day], rows))
            elif (table.per_outcome or not one.outcome) and day in run.warehouse.days(one.own(table)):
                transaction.drop(one.own(table), {day})
    concurrently(*writes)


def _sessions(scores: Scores) -> DataFrame:
    return scores.sessions.withColumns(_served(scores, Target.SESSION))


def _visitors(scores: Scores) -> DataFrame:
    """A person's scores are repeated for each of their devices."""
    visitors = scores.people.where(F.col("seen_on").isNotNull())
    if Target.VISITOR in scores.versions:
        visitors = with_percentile(visitors, "probability")
    else:
        visitors = visitors.withColumn("percentile", F.lit(None).cast("double"))
    churn = {f"churn_{name}": one for name, one in _served(scores, Target.CHURN).items()}
    return visitors.withColumns(_served(scores, Target.VISITOR) | churn | {"visitor_id": F.explode("listed_devices")})


def _customers(scores: Scores) -> DataFrame:
    columns = {name: F.col(f"customer_{name}") for name in ("probability", "expected_revenue")}
    columns |= {"user_id": F.col("linked_user")} | _served(scores, Target.CUSTOMER)
    return scores.people.where(F.col("days_since_order") < CUSTOMER_DAYS).withColumns(columns)


def _served(scores: Scores, target: Target) -> dict[str, Column]:
    version = scores.versions.get(target)
    return {
        "model_version": F.lit(version and version.number).cast("int"),
        "model": F.lit(version and version.model).cast("string"),
        "level": F.lit(scores.levels.get(target)).cast("double"),
    }


_TABLES: tuple[tuple[Table, tuple[Target, ...], Callable[[Scores], DataFrame]], ...] = (
    (SESSION_SCORES, (Target.SESSION,), _sessions),
    (VISITOR_SCORES, (Target.VISITOR, Target.CHURN), _visitors),
    (CUSTOMER_SCORES, (Target.CUSTOMER,), _customers),
)
