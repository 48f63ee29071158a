"""Brings each cut and its person's events to the same task, where the kernel computes its features.

Both targets use this, in training and at night. A history is the events of one set of `owners`. A device that has been
linked to different devices at different times is in several histories.
"""

from collections.abc import Callable
from datetime import date
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from intentcast.config.event_mapping import EventMapping
from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.attributes import with_attributes
from intentcast.features.kernel.events import CONTEXT, EVENT_COLUMNS
from intentcast.features.kernel.features import COMPUTED
from intentcast.features.kernel.stream import AddedColumns, example_batches
from intentcast.schemas import UNDATED, Target
from intentcast.sources.event_types import is_cart, is_page_view, is_ping
from intentcast.sources.owner import event_owner
from intentcast.spark import conformed, spark_schema
from intentcast.storage.tables import EXAMPLES

_LONGEST_NAME = 200


def build_examples(
    cuts: DataFrame,
    activity: DataFrame,
    target: Target,
    spec: FeatureSpec,
    customers: DataFrame | None = None,
    logs_begin: date = UNDATED,
    checkpoint: Callable[[DataFrame], DataFrame] = lambda rows: rows,
    added: AddedColumns | None = None,
) -> DataFrame:
    """Return the columns of `EXAMPLES`, `day`, and any `added` columns, which are computed in the same pass.

    `activity` has the rows of `purchases.activity` for the cuts' look-backs.
    """
    # Spark sorts fastest by a single number. A second, independent hash tells apart any histories that share it.
    keys = {name: F.xxhash64(F.lit(name), "owners") for name in ("bucket", "history")}
    members = cuts.select("owners").distinct().withColumns(keys).select(*keys, F.explode("owners").alias("owner"))
    # Spark broadcasts a small table without first shuffling the events only if it knows the table's size beforehand.
    events = _kernel_events(activity, spec.mapping).join(checkpoint(members), "owner", "inner").drop("owner")

    cuts = _with_carried(cuts, target, spec, customers, logs_begin)
    kernel_cuts = cuts.withColumns(keys).select(*keys, _kernel_cut(target).alias("cut"))
    rows = events.unionByName(kernel_cuts, allowMissingColumns=True)

    added = dict(added or {})
    computed = pa.schema([*COMPUTED, *dict.fromkeys(added, pa.float64()).items()])
    schema = StructType([*cuts.select("carried.*").schema, *spark_schema(computed)]).toNullable()
    return (
        rows.repartition("bucket")
        .sortWithinPartitions("bucket")
        .mapInArrow(partial(example_batches, target, spec, added), schema)
        .select("day", *EXAMPLES[target].columns.names, *added)
    )


def _with_carried(
    cuts: DataFrame, target: Target, spec: FeatureSpec, customers: DataFrame | None, logs_begin: date
) -> DataFrame:
    """Add the struct `carried`, of `day` and the columns of an example that do not depend on events."""
    columns = pa.schema(field for field in EXAMPLES[target].columns if field.name not in COMPUTED.names)
    given = {name: F.col(name) for name in columns.names if name in cuts.columns} | {
        "attributes": F.array() if customers is None else F.col("attributes"),
        "clock": F.unix_seconds(F.from_utc_timestamp("cut", spec.zone)),
        "history_days": F.least(F.datediff("day", F.lit(logs_begin)) + 1, F.lit(spec.lookback_days)),
    }
    if customers is not None:
        cuts = with_attributes(cuts, customers, spec.zone)
    return cuts.withColumn("carried", F.struct("day", *conformed(columns, given)))


def _kernel_events(activity: DataFrame, mapping: EventMapping) -> DataFrame:
    names = {name: F.col(name) for name in ("event", "category", *CONTEXT)} | {"page": F.coalesce("page", "item")}
    columns = {name: F.substring(text, 1, _LONGEST_NAME) for name, text in names.items()}
    columns |= {name: F.col(name) for name in ("tie_break", "visitor_id", "given_session", "is_purchase")}
    columns |= {"micros": F.unix_micros("time"), "day": F.unix_date("day")}
    columns |= {"is_view": is_page_view(mapping), "is_cart": is_cart(mapping), "is_ping": is_ping(mapping)}
    return activity.select(event_owner().alias("owner"), *conformed(EVENT_COLUMNS, columns))


def _kernel_cut(target: Target) -> Column:
    fields = {"micros": F.unix_micros("cut"), "day": F.unix_date("day"), "logged_in": F.col("linked_user").isNotNull()}
    if target is Target.SESSION:
        fields |= {name: F.col(name) for name in ("visitor_id", "given_session")}
        fields["started_micros"] = F.unix_micros("started_at")
    return F.struct("carried", *(column.alias(name) for name, column in fields.items()))
