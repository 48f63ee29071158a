"""Runs models on the executors, an Arrow batch at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from intentcast.models.bundle import Bundle, Model, open_bundle
from intentcast.schemas import FEATURES


def score(examples: DataFrame, models: Mapping[str, Bundle], keep: Sequence[str]) -> DataFrame:
    """The columns in `keep`, and under each model's name its probability.

    The models travel inside the task, so executors need no access to the registry, and all use one version.
    """
    schema = StructType(list(examples.select(*keep).schema))
    for name in models:
        schema = schema.add(name, "double")
    needed = examples.select(*dict.fromkeys([*keep, *FEATURES.names]))
    return needed.mapInArrow(partial(_score_batches, dict(models), list(keep)), schema)


def open_on_executor(bundle: Bundle) -> Model:
    # Spark gives each task one core and no GPU. TensorFlow reads these as it starts.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    return open_bundle(bundle)


def _score_batches(
    models: dict[str, Bundle], keep: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        scored = batch.select(keep)
        for name, bundle in models.items():
            scored = scored.append_column(name, pa.array(open_on_executor(bundle).predict(batch), pa.float64()))
        yield scored
