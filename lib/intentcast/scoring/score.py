"""Runs models on the executors, an Arrow batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from intentcast.features.kernel.stream import AddedColumns, with_added
from intentcast.models.bundle import Bundle, for_executors, open_bundle
from intentcast.schemas import FEATURES


def scorer(bundle: Bundle) -> Callable[[pa.RecordBatch], np.ndarray]:
    """Return a function that gives the model's probability for each example of a batch.

    The model travels inside the function, so executors need no access to the registry, and all use one version.
    """
    return partial(_predict, for_executors(bundle))


def score(examples: DataFrame, models: Mapping[str, Bundle], keep: Sequence[str]) -> DataFrame:
    """Return the columns of `examples` in `keep`, and a column of probabilities under each model's name."""
    schema = StructType(list(examples.select(*keep).schema))
    for name in models:
        schema = schema.add(name, "double")
    needed = examples.select(*dict.fromkeys([*keep, *FEATURES.names]))
    scorers = {name: scorer(bundle) for name, bundle in models.items()}
    return needed.mapInArrow(partial(_score_batches, scorers, list(keep)), schema)


def _predict(bundle: Bundle, examples: pa.RecordBatch) -> np.ndarray:
    return open_bundle(bundle).predict(examples)


def _score_batches(
    scorers: AddedColumns, keep: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield with_added(batch, scorers).select([*keep, *scorers])
