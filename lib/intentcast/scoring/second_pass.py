"""The night's second pass, which finds the reasons of the segments' members from their packed features."""

from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.models.bundle import Bundle, for_executors, open_bundle
from intentcast.schemas import TEXTS, Target
from intentcast.scoring.facts import ReasonContext
from intentcast.scoring.packed import unpacked
from intentcast.scoring.reasons import reasons
from intentcast.spark import spark_schema

_EXPLAINED = pa.schema({"example": pa.string(), "reasons": TEXTS, "kinds": TEXTS})
_EXAMPLES_AT_ONCE = 2000


def explain(
    scored: DataFrame, wanted: DataFrame, bundles: Mapping[Target, Bundle], context: Mapping[Target, ReasonContext]
) -> DataFrame:
    """Return each wanted `example` with its `reasons`, the strongest first, and their `kinds`.

    `scored` has the columns of `SCORED` and the id `example`. `wanted` has `target` and `example`.
    """
    rows = scored.join(wanted, ["target", "example"], "semi")
    rows = rows.groupBy("batch").agg(F.collect_list(F.struct("row", "example")).alias("wanted"))
    packed = scored.where(F.col("packed").isNotNull()).select("batch", "target", "packed")
    models = {target: for_executors(bundle) for target, bundle in bundles.items()}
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
                for start in range(0, len(ids), _EXAMPLES_AT_ONCE):
                    some = examples.slice(start, _EXAMPLES_AT_ONCE).combine_chunks()
                    found = reasons(open_bundle(bundle), some, context[target])
                    yield pa.record_batch([ids.slice(start, _EXAMPLES_AT_ONCE), *found], _EXPLAINED)
