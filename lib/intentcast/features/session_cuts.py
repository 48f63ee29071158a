"""The `session` target: a session just after one of its page views."""

from collections.abc import Collection
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.identity.links import with_person
from intentcast.identity.owners import person_owners
from intentcast.purchases.deduplicate import RECEIPT
from intentcast.sessions.sessionize import SESSION_KEY, session_id
from intentcast.sources.event_types import is_page_view, is_purchase
from intentcast.spark import day_of

CUT_PAGE_VIEWS = (1, 2, 3, 5, 8, 13, 21)

AT_ONCE = timedelta(seconds=2)
"""A purchase event that its receipt page sends comes within this of that page's view."""


def _with_purchase(numbered: DataFrame, whole: WindowSpec, spec: FeatureSpec) -> DataFrame:
    """Add the session's first `bought_at`, and `receipt_at`, from when its events may give that purchase away.

    The receipt is the page that the purchase names, or else the one viewed at the same moment. Failing both, the
    purchase event came late, and any page of the minute before it may be the receipt.
    """
    time, is_view, bought_at = F.col("time"), is_page_view(spec.mapping), F.col("bought.time")
    earliest, just_before = bought_at - F.lit(RECEIPT), bought_at - F.lit(AT_ONCE)
    is_named = is_view & (F.col("page") == F.col("bought.page")) & time.between(earliest, bought_at)
    is_at_once = is_view & time.between(just_before, bought_at + F.lit(AT_ONCE))
    receipt_at = F.coalesce(
        F.min(F.when(is_named, time)).over(whole), F.when(~F.max(is_at_once).over(whole), earliest), just_before
    )
    first_purchase = F.min(F.when(F.col("is_purchase"), F.struct("time", "page"))).over(whole)
    return numbered.withColumn("bought", first_purchase).withColumns(
        {"bought_at": bought_at, "receipt_at": F.least(receipt_at, just_before)}
    )


def _page_views_before_buying(numbered: DataFrame, days: Collection[date], spec: FeatureSpec) -> DataFrame:
    in_order = Window.partitionBy(*SESSION_KEY).orderBy("time")
    whole = in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    so_far = in_order.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    is_view = is_page_view(spec.mapping)
    views = _with_purchase(numbered, whole, spec).select(
        *SESSION_KEY,
        F.col("time").alias("cut"),
        is_view.alias("is_view"),
        F.count_if(is_view).over(so_far).cast("int").alias("page_view"),
        F.min("day").over(whole).alias("day"),
        F.min("time").over(whole).alias("started_at"),
        F.max("time").over(whole).alias("ended_at"),
        "bought_at",
        "receipt_at",
    )
    not_yet_bought = F.col("bought_at").isNull() | (F.col("cut") < F.col("receipt_at"))
    return views.where(F.col("is_view") & not_yet_bought & F.col("day").isin(*days))


def _as_cuts(views: DataFrame, people: DataFrame) -> DataFrame:
    return with_person(views, people, "cut").withColumns(
        {"session_id": session_id(F.col("started_at")), "owners": person_owners(), "active": F.lit(True)}
    )


def session_cuts(
    numbered: DataFrame, people: DataFrame, days: Collection[date], logged: Collection[date], spec: FeatureSpec
) -> DataFrame:
    """Labelled cuts of the sessions that began on `days`. One that may go on in an unlogged day has no label."""
    views = _page_views_before_buying(numbered, days, spec).where(F.col("page_view").isin(*CUT_PAGE_VIEWS))
    return _labelled(views, people, logged, spec)


def whole_session_cuts(
    numbered: DataFrame,
    people: DataFrame,
    days: Collection[date],
    logged: Collection[date],
    spec: FeatureSpec,
    in_funnel: Column | None,
) -> DataFrame:
    """Each session once, at its last event before the funnel, as the publications cut them.

    Without a funnel that is its last event but the purchase, which is sound only if nothing else in the log
    shows the purchase coming. Here, whether and where a session is cut does depend on what follows.
    """
    whole = Window.partitionBy(*SESSION_KEY)
    time, buys = F.col("time"), F.col("is_purchase") | is_purchase(spec.mapping)
    edge = F.lit(None).cast("timestamp")
    if in_funnel is not None:
        edge = F.least("receipt_at", F.min(F.when(in_funnel, time)).over(whole))
    sessions = (
        _with_purchase(numbered, whole, spec)
        .withColumn("edge", edge)
        .groupBy(*SESSION_KEY)
        .agg(
            F.max(F.when(~buys & F.coalesce(time < F.col("edge"), F.lit(True)), time)).alias("cut"),
            F.min("day").alias("day"),
            F.min(time).alias("started_at"),
            F.max(time).alias("ended_at"),
            F.min("bought_at").alias("bought_at"),
        )
    )
    return _labelled(sessions.where(F.col("cut").isNotNull() & F.col("day").isin(*days)), people, logged, spec)


def _labelled(views: DataFrame, people: DataFrame, logged: Collection[date], spec: FeatureSpec) -> DataFrame:
    over_on = day_of(F.col("ended_at") + F.lit(spec.gap), spec.zone)
    label = F.when(over_on.isin(*logged), F.col("bought_at").isNotNull())
    return _as_cuts(views, people).withColumns({"label": label, "label_known_on": over_on, "weight": F.lit(1.0)})


def intent_cuts(numbered: DataFrame, people: DataFrame, days: Collection[date], spec: FeatureSpec) -> DataFrame:
    """Each session at its last page view before any purchase."""
    is_last = F.col("page_view") == F.max("page_view").over(Window.partitionBy(*SESSION_KEY))
    views = _page_views_before_buying(numbered, days, spec).withColumn("is_last", is_last).where("is_last")
    return _as_cuts(views, people)
