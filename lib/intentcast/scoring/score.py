"""Runs models on finished examples on the executors, an Arrow batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from intentcast.models.amount import Amount
from intentcast.models.bundle import Bundle, for_executors, open_bundle
from intentcast.schemas import FEATURES


def score(examples: DataFrame, models: Mapping[str, Bundle | Amount], keep: Sequence[str]) -> DataFrame:
    """Return the columns of `examples` in `keep`, and a column of predictions under each model's name."""
    schema = StructType(list(examples.select(*keep).schema))
    for name in models:
        schema = schema.add(name, "double")
    needed = examples.select(*dict.fromkeys([*keep, *FEATURES.names]))
    sent = {name: for_executors(one) if isinstance(one, Bundle) else one for name, one in models.items()}
    return needed.mapInArrow(partial(_score_batches, sent, list(keep)), schema)


def _score_batches(
    models: Mapping[str, Bundle | Amount], keep: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        opened = (open_bundle(one) if isinstance(one, Bundle) else one for one in models.values())
        scores = [pa.array(model.predict(batch), pa.float64()) for model in opened]
        yield pa.record_batch([*batch.select(keep).columns, *scores], [*keep, *models])
