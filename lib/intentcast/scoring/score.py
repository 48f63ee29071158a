"""Runs models on finished examples on the executors, an Arrow batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from intentcast.models.bundle import Bundle, for_executors, open_bundle
from intentcast.schemas import FEATURES


def score(examples: DataFrame, models: Mapping[str, Bundle], keep: Sequence[str]) -> DataFrame:
    """Return the columns of `examples` in `keep`, and a column of probabilities under each model's name."""
    schema = StructType(list(examples.select(*keep).schema))
    for name in models:
        schema = schema.add(name, "double")
    needed = examples.select(*dict.fromkeys([*keep, *FEATURES.names]))
    bundles = {name: for_executors(bundle) for name, bundle in models.items()}
    return needed.mapInArrow(partial(_score_batches, bundles, list(keep)), schema)


def _score_batches(
    bundles: Mapping[str, Bundle], keep: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        scores = [pa.array(open_bundle(bundle).predict(batch), pa.float64()) for bundle in bundles.values()]
        yield pa.record_batch([*batch.select(keep).columns, *scores], [*keep, *bundles])
