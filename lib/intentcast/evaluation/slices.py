"""The slices of the test period that metrics are reported for."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.schemas import CUT_PAGE_VIEWS, Target
from intentcast.spark import value_in

EVERYONE, ACTIVE = "everyone", "active on the day"
_MOST_VALUES = 4


def slicing_columns() -> dict[str, Column]:
    """Return the expressions over an example, by name, that slices can be defined on."""

    def trait(name: str) -> Column:
        return F.substring(value_in("traits", name), 1, 60)

    return {
        "active": F.col("active"),
        "page_view": F.col("page_view"),
        "device": trait("device"),
        "source": trait("channel"),
        "os": trait("os"),
        "returning": F.col("earlier_visits") > 0,
        "repeats": F.col("orders") > 1,
        "steps": F.size("step_ages"),
    }


def main_slices(target: Target) -> dict[str, Column]:
    """Return the condition of each slice that is always reported for `target`, by its name."""
    if target is Target.CUSTOMER:
        return {EVERYONE: F.lit(True), "one order": ~F.col("repeats"), "several orders": F.col("repeats")}
    if target is not Target.SESSION:
        return {EVERYONE: F.lit(True), ACTIVE: F.col("active")}
    return {EVERYONE: F.lit(True)} | {f"page view {nth}": F.col("page_view") == nth for nth in CUT_PAGE_VIEWS}


def by_value(scored: DataFrame, name: str) -> dict[str, Column]:
    """Return the condition of one slice for each of the commonest values of the column `name`."""
    counted = scored.where(F.col(name).isNotNull()).groupBy(name).count().orderBy(F.desc("count"), name)
    return {f"{name}: {value}": F.col(name) == value for value, _ in counted.limit(_MOST_VALUES).collect()}


def review_slices(target: Target, scored: DataFrame) -> dict[str, Column]:
    """Return the slices of the model card: the main ones, and those by device, source and kind of visit."""
    if target is Target.CUSTOMER:
        return main_slices(target)
    visits = {"visit: new": ~F.col("returning"), "visit: returning": F.col("returning")}
    return main_slices(target) | by_value(scored, "device") | by_value(scored, "source") | visits
