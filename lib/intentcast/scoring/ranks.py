"""Computes percentiles without sorting all rows in one task."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

_BIN_WIDTH = 0.0001


def logit_bin(probability: Column, width: float) -> Column:
    """Return the integer bin of a probability: `round(logit(probability) / width)`."""
    bounded = F.greatest(F.least(probability, F.lit(1 - 1e-9)), F.lit(1e-9))
    return F.round(F.log(bounded / (1 - bounded)) / width).cast("int")


def with_percentile(rows: DataFrame, probability: str, *within: str, counted: Column | None = None) -> DataFrame:
    """Add `percentile`, from 0 to 100 for the likeliest. Equal scores share their middle rank, and null has none.

    Rows are ranked among those with the same values of the columns `within`, and only among the `counted` if given.
    """
    binned = rows.withColumn("bin", F.when(F.col(probability).isNotNull(), logit_bin(F.col(probability), _BIN_WIDTH)))
    # A partition holds bins, of which there is a fixed number, not rows.
    in_order = Window.partitionBy(F.lit(0), *within).orderBy("bin")
    up_to = F.sum("count").over(in_order.rowsBetween(Window.unboundedPreceding, Window.currentRow))
    total = F.sum("count").over(in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing))
    ranks = (
        binned.dropna(subset="bin")
        .groupBy("bin", *within)
        .agg((F.count("*") if counted is None else F.count_if(counted)).alias("count"))
        .select("bin", *within, (100 * (up_to - F.col("count") / 2) / total).alias("percentile"))
    )
    return binned.join(F.broadcast(ranks), ["bin", *within], "left").drop("bin")
