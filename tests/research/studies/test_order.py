import pytest
from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.config.site import Gate
from intentcast.evaluation.time_split import time_split_of
from intentcast.research.studies.context import StudyContext
from intentcast.research.studies.order import order
from intentcast.schemas import Target
from intentcast.training.experiment import Experiment
from tests.features.cutting import MARCH, SPEC
from tests.made_up import examples_where_order_matters
from tests.shop import changing


@pytest.mark.slow
def test_where_only_the_order_tells_shuffling_loses_it_all(spark, tmp_path):
    # Steps keep their gaps when shuffled, and only the first has none, which would give part of the order away.
    no_gaps = F.transform("step_ages", lambda _: F.lit(0.0))
    examples = (
        spark.createDataFrame(examples_where_order_matters(8000)).withColumn("step_ages", no_gaps).localCheckpoint()
    )
    split = time_split_of(Target.SESSION, MARCH[:20], SPEC, Gate(session_test_days=6))

    with changing(tmp_path) as transaction:
        experiment = Experiment(split, examples, lambda: examples.where(split.is_test), ["view"], transaction)
        result = order(StudyContext(experiment, Recipe(epochs=4, learning_rate=0.02, units=8), [], 1, 1, print))

    assert result.estimates["steps in order auc"].value > 0.7
    assert result.estimates["shuffled 1 auc"].value < 0.56
    assert result.page.finding.startswith("Order matters")
