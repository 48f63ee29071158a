"""The Spark stage of training: samples and splits the examples, learns their encoding, and packs them."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.errors import TooLittleData
from intentcast.locations import AnyPath, spark_uri
from intentcast.models.blocks import BLOCK, pack
from intentcast.models.encoding import batches_by_length, encode
from intentcast.models.kinds import KINDS
from intentcast.schemas import FEATURES
from intentcast.spark import hash_share, spark_schema
from intentcast.training.learn_encoding import learn_encoding
from intentcast.training.prepared import NON_INPUTS, Prepared

VALIDATION_SHARE = 0.15
EXAMPLE_KEY = ("person_id", "day", "session_id", "page_view")

_EXAMPLES_A_FILE = 50_000
_ROW_GROUP_BYTES = 8_000_000


def _validation_draw() -> Column:
    """Return a hash that is below 1 for the holdout. It is by person, since their examples repeat one purchase."""
    return hash_share("validation", "person_id") / VALIDATION_SHARE


def is_held_out() -> Column:
    """Return whether an example's person is in the validation holdout."""
    return _validation_draw() < 1


class Pool:
    """Labelled examples, with their class counts and samples, which are computed once for all recipes."""

    def __init__(self, examples: DataFrame) -> None:
        self.examples = examples
        totals = (
            examples.groupBy("label", is_held_out().alias("held_out"))
            .agg(F.count("*").alias("rows"), F.sum("weight").alias("weight"))
            .collect()
        )
        if len(totals) < 4:
            raise TooLittleData(
                "Not enough people for a validation holdout: it and the training set each need buyers and non-buyers.\n"
                "Wait for more logs, or widen section under [training]."
            )
        self.buying, self.others = (sum(row.rows for row in totals if row.label is label) for label in (True, False))
        self.others_weight = sum(row.weight for row in totals if not row.label)
        self.base_rate = sum(row.weight for row in totals if row.label) / sum(row.weight for row in totals)

    @cached_property
    def for_encoding(self) -> pa.Table:
        """A sample of the training people. Buyers are oversampled, so that the few checkout pages are in it."""
        return sample_on_driver(self.examples.where(~is_held_out()), buying=5000, others=40_000)

    @cached_property
    def validation(self) -> pa.Table:
        """A weighted sample of the holdout, which has the same people in every pool."""
        return sample_on_driver(self.examples.where(is_held_out()), buying=5000, others=20_000)

    @cached_property
    def unweighted_sample(self) -> pa.Table:
        """A subsample of `for_encoding` with the true class balance, for percentiles and shares."""
        weight = self.for_encoding["weight"].to_numpy()
        return self.for_encoding.filter(np.random.default_rng(0).random(len(weight)) < weight / weight.max())


def _sampled(examples: DataFrame, buying: float, others: float) -> DataFrame:
    """Return about the share `buying` of the positive examples, and the share `others` of the negative ones."""
    return examples.where(hash_share("classes", *EXAMPLE_KEY) < F.when(F.col("label"), buying).otherwise(others))


def sample_on_driver(examples: DataFrame, buying: int, others: int) -> pa.Table:
    """Collect at most about `buying` positive and `others` negative examples, reweighted to represent all."""
    sizes = {row.label: row["count"] for row in examples.groupBy("label").count().collect()}
    shares = [min(1.0, most / sizes.get(label, 1)) for label, most in ((True, buying), (False, others))]
    weight = F.col("weight") / F.when(F.col("label"), shares[0]).otherwise(shares[1])
    rows = _sampled(examples, *shares).withColumn("weight", weight)
    return rows.toArrow().sort_by([(name, "ascending") for name in EXAMPLE_KEY])


def prepare(
    pool: Pool, recipe: Recipe, page_views: Sequence[str], folder: AnyPath, hidden: Collection[str] = ()
) -> Prepared:
    """Write the training and validation blocks of `pool` to `folder`, and return their description.

    The customer attributes in `hidden` are not encoded.
    """
    others = min(pool.others, pool.buying * (1 if recipe.resampling == "under" else recipe.others_per_buyer))
    copies = max(1, round(others / pool.buying)) if recipe.resampling == "over" else 1
    # A sampled idle day has a weight above 1. To balance the classes, their weights must balance too.
    weight_divisor = 1.0 if recipe.resampling == "none" else pool.others_weight / pool.others
    size = pool.buying * copies + others
    share = min(1.0, recipe.most_examples / size)

    by_share = recipe.rare_page_percent or recipe.rare_click_percent or recipe.length_percentile < 100
    encoding = learn_encoding(
        pool.unweighted_sample if by_share else pool.for_encoding, KINDS[recipe.model].inputs, recipe, page_views
    )
    if encoding.demography:
        encoding.demography.user = [one for one in encoding.demography.user if one.name not in hidden]
    prepared = Prepared(
        recipe=recipe,
        encoding=encoding,
        base_rate=pool.base_rate,
        enrichment=weight_divisor * copies * pool.others / others,
        mean_steps=encoding.steps(pool.unweighted_sample).lengths.mean(),
    )
    draw = _validation_draw()
    # The model can tell an idle day from an active one, so weighing those of both classes less biases nothing.
    weight = F.col("weight") * F.when(~F.col("active"), recipe.idle_weight).otherwise(1)
    shuffled = (
        _sampled(pool.examples, share, share * others / pool.others)
        .withColumn("copy", F.explode(F.sequence(F.lit(1), F.when(F.col("label"), copies).otherwise(1))))
        .select(
            *FEATURES.names,
            "label",
            (weight / F.when(F.col("label"), 1).otherwise(weight_divisor)).alias("weight"),
            (draw < 0.5).alias("half"),
            (draw < 1).alias("held_out"),
            F.xxhash64("copy", *EXAMPLE_KEY).alias("order"),
        )
        .repartition(2 + int(size * share) // _EXAMPLES_A_FILE, "order")
        .sortWithinPartitions("order")
    )
    blocks = shuffled.mapInArrow(partial(_blocks, prepared), spark_schema(BLOCK).add("part", "string"))
    blocks.write.option("parquet.block.size", _ROW_GROUP_BYTES).partitionBy("part").parquet(spark_uri(folder))
    prepared.save(folder)
    return prepared


def _blocks(prepared: Prepared, chunks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for chunk in chunks:
        held_out = np.asarray(chunk["held_out"])
        for part, examples in (("train", chunk.filter(~held_out)), ("validation", chunk.filter(held_out))):
            if len(examples):
                non_inputs = {name: np.asarray(examples[name], np.float32) for name in NON_INPUTS}
                batches = batches_by_length(encode(examples, prepared.encoding), prepared.recipe.batch_size)
                blocks = pack(
                    [inputs | {name: non_inputs[name][rows] for name in non_inputs} for rows, inputs in batches]
                )
                yield blocks.append_column("part", pa.array([part] * len(blocks)))
