"""The night's second pass, which finds the reasons of the segments' members from their packed features."""

from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.models.bundle import Bundle, for_executors, open_bundle
from intentcast.models.forecast import Forecast
from intentcast.schemas import TEXTS, Target
from intentcast.scoring.day import Scores
from intentcast.scoring.facts import ReasonContext
from intentcast.scoring.packed import unpacked
from intentcast.scoring.reasons import reasons
from intentcast.spark import spark_schema

_EXPLAINED = pa.schema({"target": pa.string(), "example": pa.string(), "reasons": TEXTS, "kinds": TEXTS})
_EXAMPLES_AT_ONCE = 2000


def explain(scores: Scores, wanted: DataFrame, context: Mapping[Target, ReasonContext]) -> DataFrame:
    """Return each wanted `target` and `example` with its `reasons` and their `kinds`.

    An `example` is a session's id for the `session` target, and otherwise a person's. One that the target did not
    score is left out.
    """
    scored = [F.when(F.col(f"{target}_score").isNotNull(), target.value) for target in Target]
    rows = (
        scores.rows.withColumn("example", F.coalesce("session_id", "person_id"))
        .select("batch", "row", "example", F.explode(F.array_compact(F.array(*scored))).alias("target"))
        .join(wanted, ["target", "example"], "semi")
        .groupBy("batch", "target")
        .agg(F.collect_list(F.struct("row", "example")).alias("wanted"))
    )
    packed = scores.rows.where(F.col("packed").isNotNull()).select("batch", "packed")
    models = {target: for_executors(bundle) for target, bundle in scores.bundles.items()}
    # The packed values are large, and must never be the side that is broadcast.
    return (
        packed.hint("merge")
        .join(rows, "batch")
        .mapInArrow(partial(_explain, models, context), spark_schema(_EXPLAINED))
    )


def _explain(
    bundles: Mapping[Target, Bundle], context: Mapping[Target, ReasonContext], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for target, bundle in bundles.items():
            if len(own := batch.filter(pc.equal(batch["target"], target.value))):
                parts = zip(own["packed"], own["wanted"], strict=True)
                examples = pa.concat_tables(
                    unpacked(packed.as_buffer(), rows.values.field("row")) for packed, rows in parts
                )
                ids = own["wanted"].flatten().field("example")
                amount = Forecast.in_bundle(bundle).amount if target is Target.CUSTOMER else None
                for start in range(0, len(ids), _EXAMPLES_AT_ONCE):
                    some = examples.slice(start, _EXAMPLES_AT_ONCE).combine_chunks()
                    found = reasons(open_bundle(bundle), some, context[target], amount)
                    yield pa.record_batch(
                        [pa.repeat(target.value, len(some)), ids.slice(start, len(some)), *found], _EXPLAINED
                    )
