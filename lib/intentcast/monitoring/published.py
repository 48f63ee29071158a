"""Reads the published scores of some nights, and gives them the labels that training examples have."""

from collections.abc import Collection
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.features.labels import with_labels, with_returns, with_revenue
from intentcast.features.store import FeatureStore
from intentcast.identity.owners import with_owners
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.scoring.ranks import with_percentile
from intentcast.sessions.sessionize import days_around
from intentcast.storage.tables import CUSTOMER_SCORES, VISITOR_SCORES


def labelled_scores(
    run: Run, store: FeatureStore, target: Target, nights: Collection[date], revenue: bool = False
) -> DataFrame:
    """Return a row for each `person_id` and `day` that the target scored, with `probability`, `percentile` and `label`.

    For `churn` these are of a return. With `revenue`, the rows also have `expected_revenue` and `revenue`.
    """
    spec, horizon = run.spec, run.spec.horizon_of(target)
    people, ahead = with_owners(_scores(run, target, nights), store.people, spec.zone), days_around(nights, -1, horizon)
    columns = ["person_id", "day", "probability", "percentile", "label"]
    if target is Target.CHURN:
        return with_returns(people, store.events(ahead)).select(*columns)
    labelled = with_labels(people, store.purchases(ahead), spec, target)
    if not revenue:
        return labelled.select(*columns)
    labelled = with_revenue(labelled, store.purchases(ahead), store.refunds(ahead), horizon)
    return labelled.select(*columns, "expected_revenue", "revenue")


def _scores(run: Run, target: Target, nights: Collection[date]) -> DataFrame:
    if target is Target.CUSTOMER:
        customers = run.read(CUSTOMER_SCORES, nights).select("person_id", "day", "probability", "expected_revenue")
        return with_percentile(customers, "probability", "day")
    # A person has a row for each of their devices.
    rows = run.read(run.own(VISITOR_SCORES), nights)
    if target is Target.VISITOR:
        return rows.select("person_id", "day", "probability", "percentile", "expected_revenue").distinct()
    returns = rows.select("person_id", "day", (1 - F.col("churn_probability")).alias("probability"))
    return with_percentile(returns.where(F.col("probability").isNotNull()).distinct(), "probability", "day")
